"""A fitted blend with all that the learners need to start from it."""

from dataclasses import dataclass

import numpy as np

from ensemble.stacking.blend import Blend, fit_blend
from ensemble.stacking.inputs import Inputs
from oof.arrays import Array
from oof.learners.base import MOST_TABLES, Features, related_labels
from oof.targets import Target


@dataclass(frozen=True)
class Basis:
    centre: Array  # per label; with `scale`, the units in which a regression is learnt
    scale: Array
    shared: Array
    weights: Array
    related: Array

    @classmethod
    def fit(cls, values: Array, y: Array, target: Target) -> "Basis":
        centre, scale = np.zeros_like(y[0]), np.ones_like(y[0])
        if not target.probabilistic:
            # In units of the error, one set of priors and rates suits any target.
            error = np.sqrt(np.square(values - y).mean(axis=1).min(axis=0))
            centre, scale = y.mean(axis=0), np.maximum(error, 1e-3 * y.std(axis=0) + 1e-20)
        logits = _logits(values, target, centre, scale)
        blend = fit_blend(logits, (y - centre) / scale, target)
        return cls(centre, scale, blend.shared, blend.weights, related_labels(blend(logits)))

    def features(self, inputs: Inputs, target: Target) -> Features:
        logits = _logits(inputs.values, target, self.centre, self.scale)
        heaviest = np.sort(np.argsort(-self.shared, kind="stable")[:MOST_TABLES])
        deviations = logits[:, heaviest] - logits.mean(axis=1, keepdims=True)
        blend = Blend(self.shared, self.weights)(logits)
        return Features(target, blend, deviations, self.related, inputs.extra)

    def standardise(self, y: Array) -> Array:
        return (y - self.centre) / self.scale

    def finish(self, logits: Array, target: Target) -> Array:
        return target.activate(logits * self.scale + self.centre)


def _logits(values: Array, target: Target, centre: Array, scale: Array) -> Array:
    logits = np.empty((values.shape[2], *values.shape[:2]), np.float32)
    for position, table in enumerate(values):
        logits[:, position] = (
            target.link(table) if target.probabilistic else (table - centre) / scale
        ).T
    return logits
