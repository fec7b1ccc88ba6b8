"""A user's `function(y_true, y_pred)` as a metric."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oof.arrays import Array
from oof.errors import OutfoldError
from oof.metrics.base import Metric
from oof.targets import Truth


@dataclass
class Custom(Metric):
    """Arguments are shaped as scikit-learn's metrics take them."""

    function: Callable[[Array, Array], float]
    one_hot: bool
    decided: bool = False
    greater: bool = True

    def __call__(self, y: Array, predicted: Array) -> float:
        """NaN where it cannot be had, as on a resample that lacks a class."""
        try:
            return self.strict(y, predicted)
        except (ValueError, ArithmeticError):
            return np.nan

    def strict(self, y: Array, predicted: Array) -> float:
        with warnings.catch_warnings(action="ignore"):
            return float(
                self.function(self._shaped(y, True), self._shaped(predicted, self.decided))
            )

    def _shaped(self, values: Array, hard: bool) -> Array:
        if self.one_hot and hard:
            return values.argmax(axis=1)
        values = values.astype(int) if values.dtype == bool else values
        return values[:, 0] if values.shape[1] == 1 else values


def probe(function: Callable[[Array, Array], float], truth: Truth) -> Custom:
    """Find out by trial whether the function takes probabilities, and which way is better."""
    y, target = truth.y, truth.target
    shuffled = np.random.default_rng(0).permutation(y)
    stated = getattr(function, "needs_decisions", None)
    for decided in (False, True) if stated is None else (stated,):
        metric = Custom(function, target.activation == "softmax", decided)
        trials = [y, shuffled]
        if target.probabilistic:
            trials = [t > 0 if decided else target.normalise(0.1 + 0.8 * t) for t in trials]
        try:
            right, wrong = (metric.strict(y, trial) for trial in trials)
        except Exception as error:  # the user's code may raise anything
            problem = repr(error)
            continue
        if not abs(right - wrong) > 0:
            problem = f"it gives {right} for right predictions and {wrong} for shuffled ones"
            continue
        metric.greater = getattr(function, "greater_is_better", right >= wrong)
        return metric
    raise OutfoldError(f"the metric fails as function(y_true, y_pred): {problem}")
