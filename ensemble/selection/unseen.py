"""What one more bad row would cost. The bootstrap can only draw the rows that it was given, and
with few positives or heavy tails the sample often lacks the worst."""

import numpy as np

from oof.arrays import Array
from oof.metrics import Metric

MISTAKES = 1.5  # how many missed positives an interval allows for
LARGER_SAMPLE = 20  # times the rows; the worst error of so many is allowed for


def one_mistake(
    metric: Metric, y: Array, weights: Array | None, probabilistic: bool, held_out: Array
) -> float:
    spoilt = held_out.copy()
    known = np.ones(y.shape, bool) if weights is None else weights > 0
    if probabilistic:
        _miss_a_positive(spoilt, (y > 0.5) & known, (y <= 0.5) & known)
    elif not metric.decided:
        _stretch_the_worst(spoilt, np.where(known, held_out - y, 0))
    cost = abs(metric(y, spoilt, weights) - metric(y, held_out, weights))
    return float(np.nan_to_num(cost)) * (MISTAKES if probabilistic else 1)


def _miss_a_positive(held_out: Array, yes: Array, no: Array) -> None:
    """The surest row of the rarest class gets the prediction of a typical row outside it."""
    counts = yes.sum(axis=0), no.sum(axis=0)
    rarer = np.minimum(*counts)
    if rarer.any():
        label = np.where(rarer > 0, rarer, len(yes)).argmin()
        rising = np.argsort(held_out[:, label], kind="stable")
        inside, outside = rising[yes[rising, label]], rising[no[rising, label]]
        if len(inside) > len(outside):
            inside, outside = outside[::-1], inside
        held_out[inside[-1]] = held_out[outside[len(outside) // 2]]


def _stretch_the_worst(held_out: Array, errors: Array) -> None:
    """By Hill's estimate of how fast the largest errors grow."""
    for column, own in zip(held_out.T, errors.T, strict=True):
        largest = np.sort(np.abs(own))[-(int(len(own) ** 0.5) + 3) :]
        if largest[0] > 0:
            growth = min(np.log(largest[1:] / largest[0]).mean(), 0.5)
            worst = np.abs(own).argmax()
            column[worst] += own[worst] * (LARGER_SAMPLE**growth - 1)
