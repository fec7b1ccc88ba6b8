"""Combinations that need no learner: means, ranks and hill-climbed weights."""

from collections.abc import Callable

import numpy as np

from ensemble.stacking.inputs import by_chunks, sample_of
from ensemble.stacking.units import Transformed
from oof.arrays import Array
from oof.targets import Target

KNOTS = np.linspace(0, 1, 129)
KNOT_ROWS, KNOT_CELLS = 8192, 4_000_000
MOST_PICKS, PATIENCE = 16, 2
SHORTLIST = 8  # after two picks, only the tables that came closest are tried
AVERAGES = ("mean", "logit_mean", "rank_mean")


def average(
    name: str, values: Array, target: Target, transformed: Transformed, knots: Array
) -> Array:
    """One of the combinations that no label has a say in."""
    if name == "logit_mean":
        return logit_mean(values, target, transformed)
    return rank_mean(values, knots, target) if name == "rank_mean" else values.mean(axis=0)


def logit_mean(values: Array, target: Target, transformed: Transformed) -> Array:
    """Of values, the mean on the scale that the models learn on."""

    def mean(some: Array) -> Array:
        logits = target.link(transformed.forward(some))
        return transformed.inverse(target.activate(logits.mean(axis=0)))

    return by_chunks(mean, values)


def weighted_mean(values: Array, weights: Array) -> Array:
    return by_chunks(lambda some: np.tensordot(weights, some, 1), values)


def rank_knots(values: Array) -> Array:
    """The quantiles of each table, and last of their mean: (tables + 1, labels, knots)."""
    most = int(np.clip(KNOT_CELLS // values[:, 0].size, 1000, KNOT_ROWS))
    sample = values[:, sample_of(np.arange(values.shape[1]), most)]
    ordered = np.sort(np.vstack([sample, sample.mean(axis=0)[None]]).transpose(0, 2, 1))
    return ordered[..., np.round(KNOTS * (sample.shape[1] - 1)).astype(int)]


def rank_mean(values: Array, knots: Array, target: Target) -> Array:
    """Rank against stored quantiles, so that one row can be ranked. The mean rank is mapped to
    the mean table's scale, which keeps its order and makes it usable as a probability."""
    made = np.empty_like(values[0])
    for start in range(0, values.shape[2], 64):  # reading one column at a time is slow
        block = np.ascontiguousarray(values[:, :, start : start + 64].transpose(2, 0, 1))
        mapped = []
        for label, columns in enumerate(block, start):
            ranks = sum(map(_ranks, columns, knots[:-1, label]), np.float64(0))
            mapped.append(np.interp(ranks / len(values), KNOTS, knots[-1, label]))
        made[:, start : start + 64] = np.transpose(mapped)
    return by_chunks(target.normalise, made)


def _ranks(values: Array, knots: Array) -> Array:
    """Equal knots share their mean rank."""
    first, last = np.searchsorted(knots, knots), np.searchsorted(knots, knots, "right") - 1
    return np.interp(values, knots, (KNOTS[first] + KNOTS[last]) / 2)


def hill_climb(values: Array, merit: Callable[[Array], float]) -> Array:
    """Weights from adding, again and again, the table that helps most (Caruana et al., 2004)."""
    picks, total = np.zeros(len(values), np.float32), np.zeros_like(values[0])
    best, best_merit, tried = np.ones_like(picks), -np.inf, np.arange(len(values))
    for count in range(1, MOST_PICKS + 1 if len(values) > 1 else 1):
        merits = np.array([merit((total + values[table]) / count) for table in tried])
        ranked = tried[np.argsort(-merits, kind="stable")]
        picks[ranked[0]] += 1
        total += values[ranked[0]]
        if count == 2:
            tried = np.union1d(ranked[:SHORTLIST], np.flatnonzero(picks))
        if merits.max() > best_merit:
            best, best_merit = picks.copy(), merits.max()
        elif count >= best.sum() + PATIENCE:
            break
    return best / best.sum()
