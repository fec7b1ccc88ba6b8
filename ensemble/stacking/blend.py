"""The calibrated blend: a weighted sum of the tables' logits, and a bias.

All labels share non-negative table weights. Each label may depart from them as far as its own
rows justify, so a rare label keeps the shared weights.
"""

from dataclasses import dataclass

import numpy as np

from oof.arrays import Array
from oof.targets import Target

# Prior standard deviations: of a label's departure in one weight and in all weights together,
# of its bias, and of a shared weight around an equal share.
WEIGHT_SPREAD, SCALE_SPREAD, BIAS_SPREAD, SHARED_SPREAD = 0.07, 0.1, 1.0, 0.5
MOST_STEPS = 30
TOLERANCE = 1e-6  # of the loss per row


@dataclass(frozen=True)
class Blend:
    shared: Array  # (tables,)
    weights: Array  # (labels, tables + 1); the last is the bias

    def __call__(self, logits: Array) -> Array:
        """From (labels, tables, rows) to (rows, labels)."""
        weights = self.weights.astype(np.float32)
        summed = (weights[:, None, :-1] @ logits)[:, 0] + weights[:, -1:]
        return np.ascontiguousarray(summed.T)


def fit_blend(logits: Array, y: Array, target: Target) -> Blend:
    """Newton's method, with the step halved until the penalised loss falls."""
    labels, tables, rows = logits.shape
    equal = np.full(tables, 1 / tables)
    prior = np.diag(np.append(np.full(tables, WEIGHT_SPREAD), BIAS_SPREAD) ** 2)
    prior[:-1, :-1] += (SCALE_SPREAD / tables) ** 2
    penalty = np.linalg.inv(prior)
    cells = 1 if target.activation == "softmax" else labels  # Target.loss averages over these

    def evaluate(blend: Blend) -> tuple[float, Array]:
        p = target.activate(blend(logits))
        departure = blend.weights - np.append(blend.shared, 0)
        cost = np.sum(departure @ penalty * departure)
        cost += np.sum(np.square(blend.shared - equal)) / SHARED_SPREAD**2
        return cells * target.loss(y, p).sum(dtype=float) + cost / 2, p

    blend = Blend(equal, np.tile(np.append(equal, 0), (labels, 1)))
    loss, p = evaluate(blend)
    for _ in range(MOST_STEPS):
        goal = _newton_goal(blend, logits, p - y, target.curvature(p), penalty)
        for step in 0.5 ** np.arange(12):
            trial = Blend(
                blend.shared + step * (goal.shared - blend.shared),
                blend.weights + step * (goal.weights - blend.weights),
            )
            trial_loss, trial_p = evaluate(trial)
            if trial_loss < loss + TOLERANCE * rows:
                break
        else:
            break
        gain = loss - trial_loss
        blend, loss, p = trial, trial_loss, trial_p
        if gain < TOLERANCE * rows * cells:
            break
    return blend


def _newton_goal(
    blend: Blend, logits: Array, error: Array, curvature: Array, penalty: Array
) -> Blend:
    """The minimum of the quadratic model. Each label's weights are eliminated in closed form,
    which leaves a small non-negative problem in the shared ones."""
    from scipy.optimize import nnls

    labels, tables, rows = logits.shape
    hessian, slope = np.empty((labels, tables + 1, tables + 1)), np.empty((labels, tables + 1))
    x = np.ones((tables + 1, rows), np.float32)
    for label, (g, h) in enumerate(zip(error.T.copy(), curvature.T.copy(), strict=True)):
        x[:-1] = logits[label]
        hessian[label], slope[label] = (x * h) @ x.T, x @ g
    pull = np.einsum("lij,lj->li", hessian, blend.weights) - slope
    inverse = np.linalg.inv(hessian + penalty)

    matrix = (penalty - penalty @ inverse @ penalty).sum(axis=0)[:-1, :-1]
    vector = (penalty @ np.einsum("lij,lj->i", inverse, pull))[:-1]
    values, axes = np.linalg.eigh(matrix)
    root = np.sqrt(np.maximum(values, 0) + SHARED_SPREAD**-2)
    vector += SHARED_SPREAD**-2 / tables
    shared = nnls((axes * root).T, axes.T @ vector / root, maxiter=50 * tables)[0]
    return Blend(shared, np.einsum("lij,lj->li", inverse, pull + penalty @ np.append(shared, 0)))
