"""A ridge-penalised linear correction for each label."""

import numpy as np
from pydantic import PositiveFloat

from oof.arrays import Array
from oof.learners.objective import ROUNDING
from oof.learners.per_label import Examples, PerLabel

NEWTON_STEPS = 5


class Linear(PerLabel):
    alpha: PositiveFloat = 100  # the penalty on weights of standardised features

    def fit_label(self, examples: Examples, seed: int) -> Array:
        """The weights of the raw features, and last the bias."""
        centre, spread = examples.x.mean(axis=0), np.maximum(examples.x.std(axis=0), 1e-3)
        x = np.column_stack([(examples.x - centre) / spread, np.ones(len(examples.x))])
        weights = np.zeros(x.shape[1])
        for _ in range(NEWTON_STEPS):
            p, weight, curvature = examples.offset + x @ weights, examples.weight, examples.weight
            if examples.logistic:
                p = (1 + np.tanh(p / 2)) / 2
                curvature = curvature * p * (1 - p)
            elif examples.absolute:
                weight = curvature = weight / np.hypot(p - examples.y, ROUNDING)
            slope = x.T @ (weight * (p - examples.y)) + self.alpha * weights
            hessian = (x.T * curvature) @ x + self.alpha * np.eye(len(weights))
            weights -= np.linalg.solve(hessian, slope)
        raw = weights[:-1] / spread
        return np.append(raw, weights[-1] - raw @ centre)

    def correct_label(self, model: Array, x: Array, offset: Array) -> Array:
        return x @ model[:-1] + model[-1]
