"""The frozen stage: a linear head on kept features, solved outright instead of by epochs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from oof.arrays import Array
from oof.targets import Target

PENALTIES = 3.0 ** -np.arange(9)  # on the summed loss, for features whose variances sum to 1
FADES = (1.0, 0.1)  # the weight of each stage's features, against those of the next stage
ENOUGH_TO_JUDGE = 1000  # held-out rows
LEAST_GAIN = 0.005  # the share of the loss that a weaker penalty must save


@dataclass(frozen=True)
class Probe:
    """Logits are `(features - mean) / spread @ kernel + bias`."""

    mean: Array
    spread: Array
    kernel: Array
    bias: Array
    held_out_loss: float

    def logits(self, features: Array) -> Array:
        return (features - self.mean) / self.spread @ self.kernel + self.bias

    def save(self, file: Path) -> None:
        np.savez(file, **vars(self))

    @classmethod
    def load(cls, file: Path) -> "Probe":
        with np.load(file) as arrays:
            return cls(**arrays)


def fit_probe(
    features: Array, widths: Sequence[int], y: Array, target: Target, groups: Array
) -> Probe:
    """Fit on the features of several stages, `widths` columns each.

    Textures show in the early stages and objects in the last, so cross-validation within these
    rows chooses how much the early ones count, along with the penalty.
    """
    mean, variance = features.mean(axis=0), features.var(axis=0)
    stages = [variance[start:stop] for start, stop in pairwise(np.cumsum([0, *widths]))]
    spread = np.repeat([np.sqrt(stage.mean()) or 1 for stage in stages], widths).astype(np.float32)
    x = (features - mean) / spread
    thirds = deal(groups, 3)

    candidates = []
    for fade in FADES[: len(widths)]:
        share = fade ** np.arange(len(widths))[::-1]
        emphasis = np.repeat(np.sqrt(share / share.sum() / widths), widths).astype(np.float32)
        candidates.append((*_best_penalty(x * emphasis, y, target, thirds), emphasis))
    loss, penalty, emphasis = min(candidates, key=lambda candidate: candidate[0])
    weights = solve(x * emphasis, y, target, penalty)
    return Probe(mean, spread, weights[:-1] * emphasis[:, None], weights[-1], loss)


def deal(groups: Array, hands: int) -> Array:
    """A number below `hands` for each row, at random but the same within a group."""
    distinct, group = np.unique(groups, return_inverse=True)
    return np.random.default_rng(0).permutation(len(distinct))[group] % hands


def solve(x: Array, y: Array, target: Target, penalty: float, start: Array | None = None) -> Array:
    """Ridge or logistic regression, as a kernel with the bias for its last row."""
    from scipy.optimize import minimize

    if target.probabilistic:
        # Half a row's worth of doubt keeps the bias finite for a label without positives.
        y = y + (target.activate(np.zeros_like(y[:1])) - y) / (len(y) + 1)
    if start is None:
        start = np.zeros((x.shape[1] + 1, y.shape[1]), np.float32)
        start[-1] = target.link(y.mean(axis=0, keepdims=True))
    shape = start.shape

    def objective(flat: Array) -> tuple[float, Array]:
        weights = flat.reshape(shape).astype(np.float32)
        kernel, logits = weights[:-1], x @ weights[:-1] + weights[-1]
        errors = target.activate(logits) - y
        loss = _summed_loss(logits, y, target) + penalty / 2 * np.square(kernel).sum(dtype=float)
        gradient = np.vstack([x.T @ errors + penalty * kernel, errors.sum(axis=0)])
        return loss, gradient.ravel().astype(float)

    options = {"maxiter": 200, "ftol": 1e-4}
    found = minimize(objective, start.ravel(), jac=True, method="L-BFGS-B", options=options)
    return found.x.reshape(shape).astype(np.float32)


def _summed_loss(logits: Array, y: Array, target: Target) -> float:
    """The loss whose gradient is predictions less truth. Unlike `Target.loss`, it never clips."""
    if target.activation == "linear":
        return np.square(logits - y).sum(dtype=float) / 2
    if target.activation == "softmax":
        partition = np.logaddexp.reduce(logits, axis=1)
    else:
        partition = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
    return partition.sum(dtype=float) - (y * logits).sum(dtype=float)


def _best_penalty(x: Array, y: Array, target: Target, thirds: Array) -> tuple[float, float]:
    """The least held-out loss and its penalty, which is relaxed for as long as that helps."""
    judged = [thirds == n for n in range(1 if len(y) > 3 * ENOUGH_TO_JUDGE else 3)]
    splits = [(x[~rows], y[~rows], x[rows], y[rows]) for rows in judged if 0 < rows.sum() < len(y)]
    fits: list[Array | None] = [None] * len(splits)
    best = (np.inf, PENALTIES[2])
    for penalty in PENALTIES if splits else ():
        losses = []
        for n, (x_fit, y_fit, x_out, y_out) in enumerate(splits):
            fits[n] = weights = solve(x_fit, y_fit, target, penalty, fits[n])
            losses.append(target.loss(y_out, target.activate(x_out @ weights[:-1] + weights[-1])))
        loss = float(np.concatenate(losses).mean())
        if loss >= (1 - LEAST_GAIN) * best[0]:
            break
        best = (loss, penalty)
    return best
