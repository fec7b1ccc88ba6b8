"""Metrics of yes-or-no decisions, which depend only on how many are right."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from oof.arrays import Array
from oof.metrics.base import Additive, mean_terms, ratio, row_sums, weighted

# (true positives, predicted positives, actual positives, cells) -> score
Formula: TypeAlias = Callable[[Array, Array, Array, Array], Array]


@dataclass(frozen=True)
class FBeta:
    beta: float

    def __call__(self, hits: Array, on: Array, actual: Array, cells: Array) -> Array:
        square = self.beta**2
        return (1 + square) * hits / np.maximum(square * actual + on, 1e-12)


def precision(hits: Array, on: Array, actual: Array, cells: Array) -> Array:
    return ratio(hits, on)


def recall(hits: Array, on: Array, actual: Array, cells: Array) -> Array:
    return ratio(hits, actual)


def jaccard(hits: Array, on: Array, actual: Array, cells: Array) -> Array:
    return ratio(hits, on + actual - hits)


SKLEARN_FORMULAS = (FBeta(1), FBeta(2), FBeta(0.5), precision, recall, jaccard)


def all_right(hits: Array, on: Array, actual: Array, cells: Array) -> Array:
    return (on + actual - 2 * hits < 1e-6 * cells).astype(float)


def share_right(hits: Array, on: Array, actual: Array, cells: Array) -> Array:
    return 1 - ratio(on + actual - 2 * hits, cells)


@dataclass(frozen=True)
class BothClasses:
    """The mean of a formula for yes and for no, of those that are true or predicted."""

    formula: Formula
    by_support: bool = False  # whether a class counts as often as it is true

    def __call__(self, hits: Array, on: Array, actual: Array, cells: Array) -> Array:
        off, negatives = cells - on, cells - actual
        yes, no = np.sign(on + actual), np.sign(off + negatives)
        if self.by_support:
            yes, no = actual, negatives
        of_no = self.formula(negatives - on + hits, off, negatives, cells)
        return ratio(yes * self.formula(hits, on, actual, cells) + no * of_no, yes + no)


def kappa(hits: Array, on: Array, actual: Array, cells: Array) -> Array:
    return ratio(2 * (hits * cells - on * actual), (on + actual) * cells - 2 * on * actual)


def mean_recall(hits: Array, on: Array, actual: Array, cells: Array) -> Array:
    negatives = cells - actual
    both = ratio(hits, actual) + ratio(negatives - on + hits, negatives)
    return ratio(both, np.sign(actual) + np.sign(negatives))


def matthews(hits: Array, on: Array, actual: Array, cells: Array) -> Array:
    spread = np.maximum(1.0 * on * (cells - on) * actual * (cells - actual), 0)
    return ratio(hits * cells - on * actual, np.sqrt(spread))


@dataclass(frozen=True)
class Counted(Additive):
    """A formula applied to each row, to each label or to all cells, and then averaged."""

    formula: Formula
    by: Literal["row", "label", "all"]
    by_support: bool = False  # whether a label counts as often as it is true
    decided = True

    def counting_weights(self, y: Array, weights: Array | None) -> Array | None:
        """What each cell adds to the counts. A row's own weight cancels within the row."""
        cells = self.cell_weights(y, weights)
        if cells is None or self.by != "row":
            return cells
        return ratio(cells, self.row_weights(y, weights)[:, None])

    def terms(self, y: Array, predicted: Array, weights: Array | None = None) -> Array:
        true, on, shares = self.hard(y), predicted > 0, self.counting_weights(y, weights)
        flags = (true & on, on, true, np.ones_like(on))
        counts = [weighted(cells.astype(np.float32), shares) for cells in flags]
        if self.by == "label":
            return np.hstack(counts)
        totals = np.array(list(map(row_sums, counts)), float)
        if self.by == "all":
            return totals.T
        return mean_terms(self.formula(*totals), self.row_weights(y, weights))

    def combine(self, sums: Array) -> Array:
        if self.by == "row":
            return super().combine(sums)
        hits, on, actual, cells = np.split(sums, 4, axis=-1)
        scores = self.formula(hits, on, actual, cells)
        if self.by == "all":
            return scores[..., 0]
        return self.over_labels(scores, actual if self.by_support else cells > 0)
