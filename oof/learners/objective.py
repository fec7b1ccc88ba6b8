"""The loss that the blend and the learners lower, with its derivatives by the logits."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from oof.arrays import Array
from oof.targets import Target

ROUNDING = 0.05  # the absolute error is smoothed over this share of a typical error


@dataclass(frozen=True)
class Objective:
    target: Target
    y: Array
    weights: Array | None = None  # (rows, labels), or (rows, 1) under a softmax
    absolute: bool = False  # the absolute error of values, in place of the squared

    @classmethod
    def of(cls, target: Target, y: Array, cell_weights: Array | None, absolute: bool) -> Self:
        """Weights are scaled to add up to their effective number of cells, so that a penalty
        means the same whatever their unit."""
        if cell_weights is None:
            return cls(target, y, None, absolute)
        weights = cell_weights
        if target.activation == "softmax":
            weights = target.row_weights(y, weights)[:, None]
        unit = np.square(weights, dtype=float).sum() / max(weights.sum(dtype=float), 1e-30)
        return cls(target, y, (weights / (unit or 1)).astype(np.float32), absolute)

    def take(self, rows: Array | slice) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, y=self.y[rows], weights=weights)

    def by_label(self) -> Self:
        """The same, with each label's rows next to each other in memory."""
        weights = None if self.weights is None else np.asfortranarray(self.weights)
        return replace(self, y=np.asfortranarray(self.y), weights=weights)

    def weighted(self, cells: Array) -> Array:
        return cells if self.weights is None else cells * self.weights

    def label_means(self, cells: Array) -> Array:
        """The weighted mean over the rows of (..., rows, labels)."""
        if self.weights is None:
            return cells.mean(axis=-2, dtype=float)
        total = np.maximum(self.weights.sum(axis=0, dtype=float), 1e-30)
        return (cells * self.weights).sum(axis=-2, dtype=float) / total

    def loss(self, p: Array) -> float:
        """Summed over all cells."""
        cells = self._distance(p) if self.absolute else self.target.cell_losses(self.y, p)
        return float(self.weighted(cells).sum(dtype=float))

    def slope(self, p: Array) -> Array:
        return self.weighted((p - self.y) / self._distance(p) if self.absolute else p - self.y)

    def curvature(self, p: Array) -> Array:
        """For the absolute error, that of the parabola that touches it from above."""
        return self.weighted(1 / self._distance(p) if self.absolute else self.target.curvature(p))

    def _distance(self, p: Array) -> Array:
        return np.sqrt(np.square(p - self.y) + ROUNDING**2)
