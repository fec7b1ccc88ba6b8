"""Combinations that need no learner: means, ranks and hill-climbed weights."""

from collections.abc import Callable

import numpy as np

from oof.arrays import Array
from oof.targets import Target

KNOTS = np.linspace(0, 1, 129)
KNOT_ROWS = 8192
MOST_PICKS, PATIENCE = 16, 2


def logit_mean(values: Array, target: Target) -> Array:
    return target.activate(sum(map(target.link, values), np.zeros_like(values[0])) / len(values))


def rank_knots(values: Array) -> Array:
    """The quantiles of each table, and last of their mean: (tables + 1, labels, knots)."""
    sample = values[:, :: max(values.shape[1] // KNOT_ROWS, 1)]
    ordered = np.sort(np.vstack([sample, sample.mean(axis=0)[None]]).transpose(0, 2, 1))
    return ordered[..., np.round(KNOTS * (sample.shape[1] - 1)).astype(int)]


def rank_mean(values: Array, knots: Array, target: Target) -> Array:
    """Rank against stored quantiles, so that one row can be ranked. The mean rank is mapped to
    the mean table's scale, which keeps its order and makes it usable as a probability."""
    columns = []
    for label in range(values.shape[2]):
        ranks = sum(map(_ranks, values[:, :, label], knots[:-1, label]), np.float64(0))
        columns.append(np.interp(ranks / len(values), KNOTS, knots[-1, label]))
    return target.normalise(np.column_stack(columns).astype(np.float32))


def _ranks(values: Array, knots: Array) -> Array:
    distinct, which = np.unique(knots, return_inverse=True)
    return np.interp(values, distinct, np.bincount(which, KNOTS) / np.bincount(which))


def hill_climb(values: Array, merit: Callable[[Array], float]) -> Array:
    """Weights from adding, again and again, the table that helps most (Caruana et al., 2004)."""
    picks, total = np.zeros(len(values), np.float32), np.zeros_like(values[0])
    best, best_merit = np.ones_like(picks), -np.inf
    for count in range(1, MOST_PICKS + 1):
        merits = [merit((total + table) / count) for table in values]
        pick = int(np.argmax(merits))
        picks[pick] += 1
        total += values[pick]
        if merits[pick] > best_merit:
            best, best_merit = picks.copy(), merits[pick]
        elif count >= best.sum() + PATIENCE:
            break
    return best / best.sum()
