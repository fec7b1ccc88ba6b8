"""Metrics of yes-or-no decisions, which depend only on how many are right."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from oof.arrays import Array
from oof.metrics.base import Additive, ratio

# (true positives, predicted positives, actual positives, cells) -> score
Formula: TypeAlias = Callable[[Array, Array, Array, Array], Array]


@dataclass(frozen=True)
class FBeta:
    beta: float

    def __call__(self, hits: Array, on: Array, actual: Array, cells: Array) -> Array:
        square = self.beta**2
        return (1 + square) * hits / np.maximum(square * actual + on, 1e-12)


def all_right(hits: Array, on: Array, actual: Array, cells: Array) -> Array:
    return (2 * hits == on + actual).astype(float)


def share_right(hits: Array, on: Array, actual: Array, cells: Array) -> Array:
    return 1 - (on + actual - 2 * hits) / cells


def two_class_f1(hits: Array, on: Array, actual: Array, cells: Array) -> Array:
    yes, no = on + actual, 2 * cells - on - actual
    both = ratio(2 * hits, yes) + ratio(2 * (cells - yes + hits), no)
    return both / (np.sign(yes) + np.sign(no))


def kappa(hits: Array, on: Array, actual: Array, cells: Array) -> Array:
    return ratio(2 * (hits * cells - on * actual), (on + actual) * cells - 2 * on * actual)


@dataclass(frozen=True)
class Counted(Additive):
    """A formula applied to each row, to each label or to all cells, and then averaged."""

    formula: Formula
    by: Literal["row", "label", "all"]
    skip_absent: bool = False  # leave out classes that are neither true nor predicted
    decided = True

    def terms(self, y: Array, predicted: Array) -> Array:
        on = predicted.astype(np.float32)
        if self.by == "label":
            return np.hstack([y * on, on, y])
        ones = np.ones(y.shape[1], np.float32)
        hits, on, actual = ((cells @ ones).astype(float) for cells in (y * on, on, y))
        if self.by == "all":
            return np.column_stack([hits, on, actual])
        return self.formula(hits, on, actual, np.array(len(ones)))[:, None]

    def combine(self, sums: Array, rows: Array) -> Array:
        if self.by == "row":
            return super().combine(sums, rows)
        hits, on, actual = np.split(sums, 3, axis=-1)
        scores = self.formula(hits, on, actual, rows[..., None])
        counted = (on + actual > 0) | (not self.skip_absent)
        return (scores * counted).sum(axis=-1) / counted.sum(axis=-1)
