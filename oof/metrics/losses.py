"""Metrics that are the mean of a loss per cell. They take soft labels as they are."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from oof.arrays import Array
from oof.metrics.base import Additive, mean_terms, ratio, row_sums
from oof.targets.base import EPSILON, Target
from oof.targets.transforms import TRANSFORMS


class CellMean(Additive):
    greater = False
    sums_classes = True  # a row's loss is the sum over its classes, not their mean

    @abstractmethod
    def cells(self, y: Array, predicted: Array) -> Array: ...

    def terms(self, y: Array, predicted: Array, weights: Array | None = None) -> Array:
        losses, weights = self.cells(y, predicted), self.cell_weights(y, weights)
        if self.one_hot and self.sums_classes:
            losses = losses * y.shape[1]
        if weights is None:
            return mean_terms(row_sums(losses) / y.shape[1], np.ones(len(y), np.float32))
        return np.array([row_sums(losses * weights), row_sums(weights)]).T


class LogLoss(CellMean):
    def cells(self, y: Array, predicted: Array) -> Array:
        losses = -y * _log(predicted)
        return losses if self.one_hot else losses - (1 - y) * _log(1 - predicted)


@dataclass(frozen=True)
class ProperLoss(Additive):
    """A target's own loss, which the blend minimises. A transform sets its scale."""

    target: Target
    transform: str | None = None
    greater = False

    def terms(self, y: Array, predicted: Array, weights: Array | None = None) -> Array:
        if self.transform:
            # Unknown cells hold 0, and a prediction may lie below where the transform begins.
            least = min(y.min(), 0) if self.transform == "log1p" else y[y > 0].min() / 10
            forward = TRANSFORMS[self.transform].forward
            y, predicted = (forward(np.maximum(side, least)) for side in (y, predicted))
        losses = self.target.loss(y, predicted, weights)
        sizes = np.ones_like(losses) if weights is None else self.target.row_weights(y, weights)
        return np.array([losses, sizes]).T


class KlDivergence(LogLoss):
    """Log loss, less what the truth itself would score."""

    def cells(self, y: Array, predicted: Array) -> Array:
        return super().cells(y, predicted) - super().cells(y, y)

    def combine(self, sums: Array) -> Array:
        return np.maximum(super().combine(sums), 0)  # rounding can take a perfect score below 0


class SquaredError(CellMean):
    """Of probabilities, the Brier score."""

    def cells(self, y: Array, predicted: Array) -> Array:
        return np.square(predicted - y, dtype=float)


class SquaredLogError(CellMean):
    def cells(self, y: Array, predicted: Array) -> Array:
        return np.square(log_scale(predicted) - log_scale(y), dtype=float)


class AbsoluteError(CellMean):
    sums_classes = False

    def cells(self, y: Array, predicted: Array) -> Array:
        return np.abs(predicted - y)


class BalancedLogLoss(Additive):
    """The log loss of each class's rows, averaged over the classes."""

    greater, balanced = False, True

    def terms(self, y: Array, predicted: Array, weights: Array | None = None) -> Array:
        shares = as_classes(y) * self.row_weights(y, weights)[:, None]
        return np.hstack([-shares * _log(as_classes(predicted)), shares])

    def combine(self, sums: Array) -> Array:
        losses, sizes = np.split(sums, 2, axis=-1)
        return self.over_labels(ratio(losses, sizes), sizes > 0)


def as_classes(p: Array) -> Array:
    """A binary target's one column as two, no and yes."""
    return np.hstack([1 - p, p]) if p.shape[1] == 1 else p


def log_scale(values: Array) -> Array:
    return np.log1p(np.maximum(values, 0))


def _log(p: Array) -> Array:
    return np.log(np.maximum(p, np.float32(EPSILON)))
