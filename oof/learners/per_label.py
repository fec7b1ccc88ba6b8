"""Learners that fit one small model for each label."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from oof.arrays import Array
from oof.learners.base import Features, Learner, boldness

BIN_ROWS = 1500
THIN_FROM = 8000  # rows
THIN_BELOW = 0.1  # rows that the blend misses by less than this are sampled


@dataclass(frozen=True)
class Examples:
    """One label's training rows."""

    x: Array
    y: Array
    offset: Array
    weight: Array
    logistic: bool
    absolute: bool = False  # whether to lower the absolute error of values, not the squared

    @property
    def boldness(self) -> float:
        return boldness(round(self.weight.sum()))

    @property
    def loss(self) -> str:
        return "logistic" if self.logistic else "absolute" if self.absolute else "squared"

    def for_bins(self) -> Array:
        """Enough rows to place a few dozen bins; using them all would take longer than the fit."""
        return np.ascontiguousarray(self.x[:: -(-len(self.x) // BIN_ROWS)])


class PerLabel(Learner):
    @abstractmethod
    def fit_label(self, examples: Examples, seed: int) -> Any: ...

    @abstractmethod
    def correct_label(self, model: Any, x: Array, offset: Array) -> Array: ...

    def fit(self, features: Features, y: Array, seed: int) -> list[Any]:
        random = np.random.default_rng(seed)
        offsets, logistic = features.offsets(), features.target.probabilistic
        misses = np.abs(features.target.activate(features.blend) - y)
        models = []
        for label in range(y.shape[1]):
            weights, chance = features.label_weights(label), np.ones(len(y), np.float32)
            if logistic and len(y) > THIN_FROM:
                # Rows that the blend already gets right carry almost no gradient. A weighted
                # sample of them teaches the same, several times faster.
                chance = np.clip(misses[:, label] / THIN_BELOW, 500 / len(y), 1)
            if not weights.any():  # the libraries need rows, and the penalties swamp these
                weights = np.full_like(weights, 1e-6)
            rows = np.flatnonzero((random.random(len(y)) < chance) & (weights > 0))
            examples = Examples(
                features.of_label(label, rows),
                y[rows, label],
                offsets[rows, label],
                weights[rows] / chance[rows],
                logistic,
                features.absolute,
            )
            models.append(self.fit_label(examples, seed))
        return models

    def correct(self, model: list[Any], features: Features) -> Array:
        offsets = features.offsets()
        columns = [
            self.correct_label(one, features.of_label(label), offsets[:, label])
            for label, one in enumerate(model)
        ]
        # Under a softmax each class's correction also moves the others.
        share = 1 - 1 / len(model) if features.target.activation == "softmax" else 1
        return share * np.column_stack(columns).astype(np.float32)
