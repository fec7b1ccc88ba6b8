"""The frozen stage: a linear head on cached features, solved outright instead of by epochs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from oof.arrays import Array
from oof.targets import Target

PENALTIES = 3.0 ** -np.arange(9)  # on the summed loss, for features whose variances sum to 1
FADES = (1.0, 0.1)  # the weight of each stage's features, against those of the next stage
ENOUGH_TO_JUDGE = 600  # held-out rows
LEAST_GAIN = 0.005  # the share of the loss that a weaker penalty must save
COMPONENTS = 256  # principal components on which the penalty is chosen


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


@dataclass(frozen=True)
class LinearProblem:
    """Ridge or logistic regression. Coefficients are a kernel with the bias for its last row."""

    x: Array
    y: Array
    weights: Array  # for each cell of `y`
    target: Target

    def take(self, rows: Array) -> "LinearProblem":
        return replace(self, x=self.x[rows], y=self.y[rows], weights=self.weights[rows])

    def loss_and_errors(self, coefficients: Array) -> tuple[float, Array]:
        """The summed loss, which never clips, and its gradient by each logit."""
        y, weights, logits = self.y, self.weights, self.x @ coefficients[:-1] + coefficients[-1]
        if self.target.activation == "linear":
            losses, predictions = np.square(logits - y) / 2, logits
        elif self.target.activation == "softmax":
            logits -= logits.max(axis=1, keepdims=True)
            total = (odds := np.exp(logits)).sum(axis=1, keepdims=True)
            losses, predictions = y * (np.log(total) - logits), odds / total
            weights = self.target.row_weights(y, weights)[:, None]
        else:
            softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
            losses, predictions = softplus - y * logits, np.exp(logits - softplus)
        return (weights * losses).sum(dtype=float), weights * (predictions - y)

    def solve(self, penalty: float, start: Array | None = None) -> Array:
        from scipy.optimize import minimize

        x, y, target = self.x, self.y, self.target
        if target.probabilistic:
            # Half a row's worth of doubt keeps the bias finite for a label without positives.
            y = y + (target.activate(np.zeros_like(y[:1])) - y) / (len(y) + 1)
        mean = np.average(y, axis=0, weights=self.weights + np.float32(1e-6), keepdims=True)
        if start is None:
            start = np.zeros((x.shape[1] + 1, y.shape[1]), np.float32)
            start[-1] = target.link(mean)
        problem = replace(self, y=y)
        # In units of the expected curvature, the search takes far fewer steps.
        curvature = target.curvature(mean) / (3 if target.probabilistic else 1)
        squares = np.r_[np.einsum("ij,ij->j", x, x), len(x)][:, None]
        unit = (squares * curvature + penalty).astype(np.float32) ** -0.5

        def objective(flat: Array) -> tuple[float, Array]:
            coefficients = flat.reshape(unit.shape).astype(np.float32) * unit
            kernel, (loss, errors) = coefficients[:-1], problem.loss_and_errors(coefficients)
            gradient = np.vstack([(errors.T @ x).T + penalty * kernel, errors.sum(axis=0)])
            loss += penalty / 2 * np.square(kernel).sum(dtype=float)
            return loss, (gradient * unit).ravel().astype(float)

        options = {"maxiter": 200, "ftol": 1e-4}
        first = (start / unit).ravel()
        found = minimize(objective, first, jac=True, method="L-BFGS-B", options=options)
        return found.x.reshape(unit.shape).astype(np.float32) * unit


def fit_probe(problem: LinearProblem, widths: Sequence[int], groups: Array) -> Probe:
    """Fit on the features of several stages, `widths` columns each.

    Textures show in the early stages and objects in the last, so cross-validation within these
    rows chooses how much the early ones count, along with the penalty.
    """
    import scipy.optimize  # noqa: F401  (its own BLAS must be loaded before it can be limited)

    mean, variances = problem.x.mean(axis=0), problem.x.var(axis=0)
    spread = np.concatenate(list(map(_spreads, np.split(variances, np.cumsum(widths)[:-1]))))
    x, thirds = (problem.x - mean) / spread, split_groups(groups, 3)

    # NumPy's and SciPy's BLAS threads would spin against each other between the small products.
    with threadpool_limits(1):
        candidates = []
        for fade in FADES[: len(widths)]:
            share = fade ** np.arange(len(widths))[::-1]
            emphasis = np.repeat(np.sqrt(share / share.sum() / widths), widths).astype(np.float32)
            axes = _main_axes(scaled := x * emphasis, max(COMPONENTS, 2 * problem.y.shape[1]))
            reduced = replace(problem, x=scaled @ axes)
            candidates.append((*_best_penalty(reduced, thirds), emphasis, axes, reduced.x))
        loss, penalty, emphasis, axes, components = min(candidates, key=lambda each: each[0])
        # The components and what they leave make the same problem as x, but better conditioned.
        both = np.hstack([components, x * emphasis - components @ axes.T])
        main, rest, bias = np.split(replace(problem, x=both).solve(penalty), [axes.shape[1], -1])
    kernel = rest + axes @ (main - axes.T @ rest)
    return Probe(mean, spread, kernel * emphasis[:, None], bias[0], loss)


def split_groups(groups: Array, parts: int) -> Array:
    """A number below `parts` for each row, at random but the same within a group."""
    distinct, group = np.unique(groups, return_inverse=True)
    return np.random.default_rng(0).permutation(len(distinct))[group] % parts


def _spreads(variances: Array) -> Array:
    """Divisors that give a stage a mean variance of 1.

    They tame the few huge channels of a transformer or ConvNeXt, without raising a nearly constant
    one to the level of the others.
    """
    softened = variances + (variances.mean() or 1)
    return np.sqrt(softened * ((variances / softened).mean() or 1))


def _main_axes(x: Array, count: int) -> Array:
    """Orthonormal columns near the leading principal axes, by a randomised SVD."""
    from scipy.linalg import lu, qr

    sketch = np.random.default_rng(0).standard_normal((len(x), min(count, *x.shape)), np.float32)
    axes = lu(x.T @ sketch, permute_l=True, check_finite=False)[0]
    axes = qr(x.T @ (x @ axes), mode="economic", check_finite=False)[0]
    components = x @ axes
    return axes @ np.linalg.eigh(components.T @ components).eigenvectors


def _best_penalty(problem: LinearProblem, thirds: Array) -> tuple[float, float]:
    """The least held-out loss and its penalty, which is relaxed for as long as that helps."""
    count = len(thirds)
    judged = [thirds == n for n in range(min(math.ceil(3 * ENOUGH_TO_JUDGE / count), 3))]
    splits = [(problem.take(~out), problem.take(out)) for out in judged if 0 < out.sum() < count]
    fits: list[Array | None] = [None] * len(splits)
    best, target = (np.inf, PENALTIES[2]), problem.target
    for penalty in PENALTIES if splits else ():
        losses = []
        for n, (train, out) in enumerate(splits):
            fits[n] = found = train.solve(penalty, fits[n])
            losses.append(
                target.loss(out.y, target.activate(out.x @ found[:-1] + found[-1]), out.weights)
            )
        loss = float(np.concatenate(losses).mean())
        if loss >= (1 - LEAST_GAIN) * best[0]:
            break
        best = (loss, penalty)
    return best
