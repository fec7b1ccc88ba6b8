"""The weighted mean of the tables from which the blend starts."""

import numpy as np

from oof.arrays import Array
from oof.learners.objective import Objective
from oof.targets.base import EPSILON

MOST_OUTCOMES = 100_000
LEAST_SHARE = 0.01  # of the best table's weight; a table of values that earns less gets none


def likeliest_mixture(values: Array, objective: Objective) -> Array:
    """The weights of the mean of probabilities with the least log loss. Many are exactly 0."""
    from scipy.optimize import minimize

    chances, mass = _outcomes(values, objective)

    def loss(weights: Array) -> tuple[float, Array]:
        # At its least the weights add up to 1, so that needs no constraint.
        mixed = weights @ chances + EPSILON
        return weights.sum() - mass @ np.log(mixed), 1 - chances @ (mass / mixed)

    equal = np.full(len(values), 1 / len(values))
    bounds, options = [(0, None)] * len(values), {"maxiter": 60, "ftol": 1e-9}
    weights = minimize(loss, equal, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    return (weights / weights.sum() if weights.any() else equal).astype(np.float32)


def _outcomes(values: Array, objective: Objective) -> tuple[Array, Array]:
    """The probability that each table gave to each thing that happened, and its share."""
    classes = objective.target.activation == "softmax"
    count = np.count_nonzero(objective.y) if classes else objective.y.size
    some = slice(None, None, -(-count // MOST_OUTCOMES))
    values, objective = values[:, some], objective.take(some)
    yes = objective.weighted(objective.y)
    chances, mass = values[:, yes > 0], yes[yes > 0]
    if not classes:
        no = objective.weighted(1 - objective.y)
        chances, mass = np.hstack([chances, 1 - values[:, no > 0]]), np.append(mass, no[no > 0])
    return np.maximum(chances, 0, dtype=float), mass / mass.sum(dtype=float)


def precise_mixture(errors: Array) -> Array:
    """Weights from each table's typical error on each label. Tables share much of their error,
    so the weights fall faster than the inverse variance would make them."""
    relative = np.mean(errors / errors.min(axis=0), axis=1)
    weights = (relative.min() / relative) ** 4
    weights[weights < LEAST_SHARE] = 0
    return (weights / weights.sum()).astype(np.float32)
