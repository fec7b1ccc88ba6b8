"""Metrics of distance between numbers or grades."""

from dataclasses import dataclass

import numpy as np

from oof.arrays import Array
from oof.metrics.base import Additive, RowMean, ratio


def _absolute_error(y: Array, predicted: Array) -> Array:
    return np.abs(predicted - y)


MAE = RowMean(_absolute_error)


class Rmse(Additive):
    """Averaged over columns."""

    greater = False

    def terms(self, y: Array, predicted: Array) -> Array:
        return np.square(predicted - y, dtype=float)

    def combine(self, sums: Array, rows: Array) -> Array:
        return np.sqrt(sums / rows[..., None]).mean(axis=-1)


@dataclass(frozen=True)
class QuadraticKappa(Additive):
    one_hot: bool
    decided = True

    def terms(self, y: Array, predicted: Array) -> Array:
        a, b = (side.argmax(axis=1) if self.one_hot else side[:, 0] for side in (y, predicted))
        # Distances are counted in grades that occur, as scikit-learn counts them.
        a, b = np.unique([a, b], return_inverse=True)[1].reshape(2, -1)
        return np.column_stack([a, b, a * a + b * b, a * b])

    def combine(self, sums: Array, rows: Array) -> Array:
        a, b, squares, product = np.moveaxis(sums, -1, 0) / rows
        return ratio(2 * (product - a * b), squares - 2 * a * b)
