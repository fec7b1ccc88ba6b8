"""A weighted sum of the tables' logits, and a bias, fitted by Newton's method.

All labels share non-negative table weights. Each label may depart from them as far as the rows
support, so a rare label keeps the shared weights.
"""

from dataclasses import dataclass

import numpy as np

from ensemble.stacking.prior import Prior, redundancy
from oof.arrays import Array
from oof.learners.objective import Objective

FIRST_STEPS, MOST_STEPS = 2, 30  # before and after the prior's spreads are chosen
TOLERANCE = 1e-4  # of the loss
CHUNK_CELLS = 200_000  # so that temporary arrays stay in the processor's cache


@dataclass(frozen=True)
class Blend:
    shared: Array  # (tables,)
    weights: Array  # (labels, tables + 1); the last is the bias

    def __call__(self, logits: Array) -> Array:
        """From (labels, tables, rows) to (rows, labels), stored label by label."""
        weights = self.weights.astype(np.float32)
        return ((weights[:, None, :-1] @ logits)[:, 0] + weights[:, -1:]).T

    @property
    def departures(self) -> Array:
        return self.weights - np.append(self.shared, 0)

    def towards(self, other: "Blend", share: float) -> "Blend":
        return Blend(
            self.shared + share * (other.shared - self.shared),
            self.weights + share * (other.weights - self.weights),
        )

    def of_tables(self, kept: Array) -> "Blend":
        return Blend(self.shared[kept], self.weights[:, np.append(kept, True)])


def fit_blend(
    logits: Array, objective: Objective, centre: Array, groups: Array | None = None
) -> tuple[Blend, Prior]:
    """`centre` holds the shared weights that are likeliest before any row is seen."""
    start = Blend(centre, np.tile(np.append(centre, 0), (len(logits), 1)))
    rough = improve(start, logits, objective, Prior(centre), FIRST_STEPS)
    p = objective.target.activate(rough(logits))
    hessian, slope = _derivatives(logits, objective, p)
    prior = Prior(centre, redundancy=redundancy(objective.slope(p), groups))
    prior = prior.likeliest(hessian, np.einsum("lij,lj->li", hessian, rough.departures) - slope)
    return improve(rough, logits, objective, prior), prior


def improve(
    blend: Blend, logits: Array, objective: Objective, prior: Prior, steps: int = MOST_STEPS
) -> Blend:
    """Each step is halved until the penalised loss falls by a fair share of what it promises."""

    def cost(blend: Blend) -> float:
        return prior.cost(blend.shared, blend.departures)

    def evaluate(blend: Blend) -> tuple[float, Array]:
        p = objective.target.activate(blend(logits))
        return objective.loss(p) + cost(blend), p

    loss, p = evaluate(blend)
    for _ in range(steps):
        hessian, slope = _derivatives(logits, objective, p)
        goal = _newton_goal(blend, hessian, slope, prior)
        promised = np.sum(slope * (blend.weights - goal.weights))
        promised += (cost(blend) - cost(blend.towards(goal, 1e-4))) / 1e-4
        if promised < TOLERANCE * loss:
            break
        for share in 0.5 ** np.arange(10):
            trial = blend.towards(goal, share)
            trial_loss, p = evaluate(trial)
            if loss - trial_loss > share * promised / 5:
                break
        else:
            break
        blend, gain, loss = trial, loss - trial_loss, trial_loss
        if gain < TOLERANCE * loss:
            break
    return blend


def _derivatives(logits: Array, objective: Objective, p: Array) -> tuple[Array, Array]:
    """The loss's second and first derivatives by each label's weights."""
    labels, tables, rows = logits.shape
    error, curvature = objective.slope(p).T, objective.curvature(p).T
    hessian, slope = np.empty((labels, tables + 1, tables + 1)), np.empty((labels, tables + 1))
    # Tables of precise values differ too little for single precision.
    kind = np.float32 if objective.target.probabilistic else np.float64
    # A softmax ignores a shift of a row's logits, so only their spread bends the loss.
    softmax = objective.target.activation == "softmax"
    expected = np.einsum("ltr,lr->tr", logits, p.T) if softmax else 0
    step = max(CHUNK_CELLS // ((tables + 1) * rows), 1)
    buffer: Array = np.ones((step, tables + 1, rows), kind)
    for some in (slice(start, start + step) for start in range(0, labels, step)):
        x = buffer[: len(logits[some])]
        x[:, :-1] = logits[some]
        slope[some] = (x @ error[some, :, None].astype(kind, copy=False))[..., 0]
        if softmax:
            x[:, :-1] -= expected
        hessian[some] = (x * curvature[some, None]) @ x.transpose(0, 2, 1)
    return hessian, slope


def _newton_goal(blend: Blend, hessian: Array, slope: Array, prior: Prior) -> Blend:
    """The minimum of the quadratic model. Each label's weights are eliminated in closed form,
    which leaves a small non-negative problem in the shared ones."""
    penalty = prior.departure_precision
    pull = np.einsum("lij,lj->li", hessian, blend.weights) - slope
    inverse = np.linalg.inv(hessian + penalty)
    matrix = (penalty @ (inverse @ hessian).sum(axis=0))[:-1, :-1] + prior.shared_precision
    vector = (penalty @ np.einsum("lij,lj->i", inverse, pull))[:-1]
    shared = least_non_negative(matrix, vector + prior.shared_precision @ prior.centre)
    return Blend(shared, np.einsum("lij,lj->li", inverse, pull + penalty @ np.append(shared, 0)))


def least_non_negative(matrix: Array, vector: Array) -> Array:
    """The x >= 0 with the least x'Mx / 2 - v'x."""
    from scipy.optimize import nnls

    values, axes = np.linalg.eigh(matrix)
    root = np.sqrt(np.maximum(values, 1e-12 * values[-1]))
    return nnls((axes * root).T, axes.T @ vector / root, maxiter=50 * len(vector))[0]
