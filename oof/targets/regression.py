"""One or more numbers per row."""

from collections.abc import Sequence

import numpy as np

from oof.arrays import Array, quantile_bins
from oof.data.sheet import Sheet
from oof.targets.base import Target, Truth


class Regression(Target):
    name = "regression"
    activation = "linear"
    probabilistic = False

    def read(
        self, ids: list[str], sheet: Sheet, columns: Sequence[str], separator: str | None = None
    ) -> Truth:
        return Truth(ids, tuple(columns), sheet.numbers(columns).astype(np.float32), self)

    def activate(self, logits: Array) -> Array:
        return logits

    def link(self, predictions: Array) -> Array:
        return predictions

    def cell_losses(self, y: Array, predictions: Array) -> Array:
        return np.square(predictions - y) / 2

    def curvature(self, predictions: Array) -> Array:
        return np.ones_like(predictions)

    def strata(self, y: Array) -> Array:
        return np.hstack([quantile_bins(column) for column in y.T])

    def strata_names(self, truth: Truth) -> Sequence[str]:
        return [
            f"{label} up to {values[rows].max():.4g}"
            for label, values in zip(truth.labels, truth.y.T, strict=True)
            for rows in quantile_bins(values).T
        ]
