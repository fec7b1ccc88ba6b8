"""A user's `function(y_true, y_pred)`, or a scikit-learn scorer, as a metric."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from oof.arrays import Array
from oof.metrics.base import Metric
from oof.metrics.resampling import Resampler, Scores


@dataclass(frozen=True)
class Custom(Metric):
    """Arguments are shaped as scikit-learn's metrics take them."""

    function: Callable[..., float]
    class_numbers: bool = False  # whether it takes predicted classes as numbers, not as columns
    weights_name: str | None = None  # the parameter that takes weights
    decided: bool = False
    takes_probabilities: bool = False  # it may, and still score decisions better
    greater: bool = True
    rank_based: bool = False
    balanced: bool = False
    twin: Metric | None = None  # a built-in metric that gave the same scores, and is far quicker
    bounds = (-np.inf, np.inf)

    @property
    def built_in(self) -> Metric:
        return self.twin or self

    def __call__(self, y: Array, predicted: Array, weights: Array | None = None) -> float:
        """NaN where it cannot be had, as on a resample that lacks a class."""
        try:
            return self.strict(y, predicted, weights)
        except (ValueError, ArithmeticError):
            return np.nan

    def resampled(
        self, y: Array, predicted: Array, resampler: Resampler, weights: Array | None = None
    ) -> Scores:
        if self.twin and self.agrees(self.twin, y, predicted, weights):
            scores = self.twin.resampled(y, predicted, resampler, weights)
            sign = 1 if self.greater == self.twin.greater else -1
            return resampler.scores(sign * scores.values, self.greater)
        return super().resampled(y, predicted, resampler, weights)

    def agrees(self, other: Metric, y: Array, predicted: Array, weights: Array | None) -> bool:
        ours, theirs = (metric.merit(y, predicted, weights) for metric in (self, other))
        return math.isclose(ours, theirs, rel_tol=1e-5)

    def strict(self, y: Array, predicted: Array, weights: Array | None = None) -> float:
        scored = slice(None)
        if self.label_weights and not self.one_hot:
            scored = np.flatnonzero(self.label_weights)  # type: ignore[assignment]
        cells, more = self.cell_weights(y, weights), {}
        if cells is not None:
            cells = cells[:, scored]
            rows = cells.any(axis=1)
            y, predicted, cells = y[rows], predicted[rows], cells[rows]
            if self.weights_name:
                more[self.weights_name] = cells if self.weights_name == "weights" else cells[:, 0]
        y, predicted = y[:, scored], predicted[:, scored]
        # Soft labels stay as they are for a metric of probabilities.
        numbered = self.one_hot and (self.decided or np.count_nonzero(y) == len(y))
        true = _shaped(y, numbered)
        with warnings.catch_warnings(action="ignore"):
            return float(self.function(true, _shaped(predicted, self.class_numbers), **more))


def _shaped(values: Array, class_numbers: bool) -> Array:
    if class_numbers:
        return values.argmax(axis=1)
    values = values.astype(int) if values.dtype == bool else values
    return values[:, 0] if values.shape[1] == 1 else values


@dataclass(frozen=True)
class Hardened:
    """A function that refuses soft labels, given the majority's verdict instead."""

    function: Callable[..., float]
    one_hot: bool

    def __call__(self, y: Array, predicted: Array, **more: Array) -> float:
        if self.one_hot:
            return self.function(y.argmax(axis=1) if y.ndim > 1 else y, predicted, **more)
        return self.function((y > 0.5).astype(int), predicted, **more)


@dataclass(frozen=True)
class Scorer:
    """A scikit-learn scorer as a function of predictions, where it wants an estimator."""

    scorer: Any
    greater_is_better = True

    @property
    def needs_decisions(self) -> bool:
        return bool(self.scorer._response_method == "predict")

    def __call__(self, y: Array, predicted: Array, sample_weight: Array | None = None) -> float:
        scorer, more = (
            self.scorer,
            {} if sample_weight is None else {"sample_weight": sample_weight},
        )
        return scorer._sign * scorer._score_func(y, predicted, **scorer._kwargs, **more)
