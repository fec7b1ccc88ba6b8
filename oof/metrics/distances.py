"""Metrics of distance between numbers or grades."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oof.arrays import Array
from oof.metrics.base import Additive, ratio, weighted
from oof.metrics.losses import CellMean, SquaredError


@dataclass(frozen=True)
class RootMean(Additive):
    """The root of each column's mean squared error, averaged over columns."""

    squares: CellMean = SquaredError()  # noqa: RUF009 (it is frozen)
    greater = False

    def terms(self, y: Array, predicted: Array, weights: Array | None = None) -> Array:
        weights = self.column_weights(y, weights)
        squares = weighted(self.squares.cells(y, predicted), weights)
        return np.hstack([squares, weighted(np.ones_like(y), weights)])

    def combine(self, sums: Array) -> Array:
        squares, sizes = np.split(sums, 2, axis=-1)
        return self.over_labels(np.sqrt(ratio(squares, sizes)), sizes > 0)


class R2(Additive):
    """Averaged over columns. A constant column scores 1 if it is met exactly, and else 0."""

    bounds = (-np.inf, 1)

    def terms(self, y: Array, predicted: Array, weights: Array | None = None) -> Array:
        centred = y - np.median(y, axis=0).astype(float)
        parts = (np.square(predicted - y, dtype=float), centred, centred**2, np.ones_like(y))
        return np.hstack([weighted(part, weights) for part in parts])

    def combine(self, sums: Array) -> Array:
        errors, total, squares, sizes = np.split(sums, 4, axis=-1)
        spread = squares - ratio(total**2, sizes)
        scores = np.where(spread > 0, 1 - ratio(errors, spread), errors == 0)
        return self.over_labels(scores, sizes > 0)


class QuadraticKappa(Additive):
    """Of classes in their order, or of whole numbers in one column."""

    decided = True

    def terms(self, y: Array, predicted: Array, weights: Array | None = None) -> Array:
        sides = [side.argmax(axis=1) if self.one_hot else side[:, 0] for side in (y, predicted)]
        # Distances are counted in grades that occur, as scikit-learn counts them.
        a, b = np.unique(sides, return_inverse=True)[1].reshape(2, -1)
        moments = np.array([a, b, a * a + b * b, a * b, np.ones_like(a)])
        return (moments * self.class_row_weights(y, weights).astype(float)).T

    def combine(self, sums: Array) -> Array:
        a, b, squares, product, _ = np.moveaxis(ratio(sums, sums[..., -1:]), -1, 0)
        return ratio(2 * (product - a * b), squares - 2 * a * b)

    def class_merit(self, y: Array, weights: Array | None = None) -> Callable[[Array], float]:
        true = y.argmax(axis=1) if self.one_hot else np.unique(y[:, 0], return_inverse=True)[1]
        shares = self.class_row_weights(y, weights).astype(float)
        by_true = shares * true
        size, total, squares = shares.sum(), by_true.sum(), by_true @ true

        def merit(chosen: Array) -> float:
            b = chosen.astype(float)
            sums = [total, shares @ b, squares + shares @ (b * b), by_true @ b, size]
            return float(self.combine(np.array(sums)))

        return merit
