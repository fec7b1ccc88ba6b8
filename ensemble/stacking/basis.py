"""A fitted blend with all that the learners need to start from it."""

from dataclasses import dataclass

import numpy as np

from ensemble.stacking.blend import Blend, fit_blend
from ensemble.stacking.inputs import Inputs
from oof.arrays import Array
from oof.learners.base import MOST_TABLES, Features, related_labels
from oof.targets import Target

MIXTURE_CELLS = 200_000


@dataclass(frozen=True)
class Basis:
    """The blend takes each table's logit, and last the logit of a weighted mean of them all.
    That mean is wary where tables disagree, which no sum of logits can be."""

    centre: Array  # per label; with `scale`, the units in which a regression is learnt
    scale: Array
    mixture: Array  # the weights of that mean
    shared: Array
    weights: Array
    related: Array

    @classmethod
    def fit(cls, values: Array, y: Array, target: Target) -> "Basis":
        centre, scale = np.zeros_like(y[0]), np.ones_like(y[0])
        mixture = np.full(len(values), 1 / len(values), np.float32)
        if target.probabilistic:
            mixture = likeliest_mixture(values, y, target)
        else:
            # In units of the error, one set of priors and rates suits any target.
            error = np.sqrt(np.square(values - y).mean(axis=1).min(axis=0))
            centre, scale = y.mean(axis=0), np.maximum(error, 1e-3 * y.std(axis=0) + 1e-20)
        logits = _logits(values, mixture, target, centre, scale)
        blend = fit_blend(logits, (y - centre) / scale, target)
        related = related_labels(blend(logits))
        return cls(centre, scale, mixture, blend.shared, blend.weights, related)

    @property
    def table_weights(self) -> Array:
        return self.shared[:-1] + self.shared[-1] * self.mixture

    def features(self, inputs: Inputs, target: Target) -> Features:
        logits = _logits(inputs.values, self.mixture, target, self.centre, self.scale)
        heaviest = np.sort(np.argsort(-self.table_weights, kind="stable")[:MOST_TABLES])
        deviations = logits[:, heaviest] - logits[:, -1:]
        blend = Blend(self.shared, self.weights)(logits)
        return Features(target, blend, deviations, self.related, inputs.extra)

    def standardise(self, y: Array) -> Array:
        return (y - self.centre) / self.scale

    def finish(self, logits: Array, target: Target) -> Array:
        return target.activate(logits * self.scale + self.centre)


def likeliest_mixture(values: Array, y: Array, target: Target) -> Array:
    """The weights of the mean of probabilities with the least log loss."""
    from scipy.optimize import minimize

    some = slice(None, None, -(-y.size // MIXTURE_CELLS))
    likelihoods = np.array([target.likelihood(y[some], p[some]).ravel() for p in values], float)

    def loss(weights: Array) -> tuple[float, Array]:
        # At its least the weights add up to 1, so that needs no constraint.
        mixed = weights @ likelihoods
        return weights.sum() - np.log(mixed).mean(), 1 - likelihoods @ (1 / mixed) / len(mixed)

    equal = np.full(len(values), 1 / len(values))
    bounds, options = [(1e-4, None)] * len(values), {"maxiter": 40, "ftol": 1e-7}
    weights = minimize(loss, equal, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    return (weights / weights.sum()).astype(np.float32)


def _logits(values: Array, mixture: Array, target: Target, centre: Array, scale: Array) -> Array:
    tables = [*values, np.tensordot(mixture, values, 1)]
    logits = np.empty((values.shape[2], len(tables), values.shape[1]), np.float32)
    for position, table in enumerate(tables):
        linked = target.link(table) if target.probabilistic else (table - centre) / scale
        logits[:, position] = linked.T
    return logits
