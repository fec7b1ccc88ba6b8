"""Kernel ridge regression on networks' frozen features: a non-linear head for all labels at once.

It does an SVM's job with a few matrix products, and with one solve however many labels there are.
"""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from oof.arrays import Array
from oof.models.embeddings import OnEmbeddings
from oof.models.networks.probe import split_groups
from oof.models.samples import Samples, TrainingSet
from oof.settings import OneOrMore
from oof.targets import TARGETS, Target

PENALTIES = (0.03, 0.1, 0.3, 1.0)
MOST_ROWS = 6000  # a solve takes cubic time, so a larger set is sampled
BLOCK = 4096  # rows that are predicted at a time
FILE = "kernel.npz"


class KernelRidge(OnEmbeddings):
    kernel: Literal["rbf"]
    embeddings: Annotated[OneOrMore[str], Field(min_length=1)]
    gamma: PositiveFloat = 0.25  # for features whose variances sum to 1

    @property
    def libraries(self) -> tuple[str, ...]:
        return ("scipy.optimize",)

    def fit_seconds(self, samples: int) -> float:
        return (min(samples, MOST_ROWS) / 2500) ** 3 + 0.2

    def predict_seconds(self, samples: int) -> float:
        return 3e-4 * samples

    def train(self, out: Path, training: TrainingSet) -> None:
        first = np.unique(training.samples.rows, return_index=True)[1]
        kept = np.sort(np.random.default_rng(0).permutation(len(first))[:MOST_ROWS])
        x, truth = self._inputs(training.samples)[kept], training.truth.take(first[kept])
        weights = np.ones_like(truth.y) if truth.cell_weights is None else truth.cell_weights
        weights = weights / (weights.mean() or 1)
        prior = np.average(truth.y, axis=0, weights=weights + np.float32(1e-6))
        residuals = (truth.y - prior) * (weights > 0)
        row_weights = truth.target.row_weights(truth.y, weights)
        row_weights = np.maximum(row_weights / row_weights.mean(), 1e-6)

        mean, spread = x.mean(axis=0), x.std(axis=0) * x.shape[1] ** 0.5
        spread[np.ptp(x, axis=0) == 0] = np.inf
        centres = ((x - mean) / spread).astype(np.float16)
        gram = rbf(centres, centres, self.gamma)
        thirds = split_groups(training.groups[first[kept]], 3)
        trials = {p: _held_out(gram, residuals, p / row_weights, thirds) for p in PENALTIES}
        penalty = min(trials, key=lambda p: (weights * np.square(trials[p] - residuals)).sum())
        slope, bias = calibrate(trials[penalty], truth.y, weights, truth.target, prior)
        dual = slope * solve_dual(gram, residuals, penalty / row_weights)
        arrays = {"mean": mean, "spread": spread, "centres": centres, "dual": dual, "bias": bias}
        np.savez(out / FILE, target=truth.target.name, **arrays)

    def predict(self, fitted: Path, samples: Samples) -> Array:
        with np.load(fitted / FILE) as file:
            saved = dict(file)
        x = (self._inputs(samples) - saved["mean"]) / saved["spread"]
        blocks = np.split(x, range(BLOCK, len(x), BLOCK))
        scores = [rbf(block, saved["centres"], self.gamma) @ saved["dual"] for block in blocks]
        return TARGETS[str(saved["target"])].activate(np.vstack(scores) + saved["bias"])

    def _inputs(self, samples: Samples) -> Array:
        features = np.hstack(list(self.read_embeddings(samples, all_stages=True)))
        return samples.mean_by_row(features).astype(np.float32)


def rbf(rows: Array, centres: Array, gamma: float) -> Array:
    rows, centres = rows.astype(np.float32), centres.astype(np.float32)
    distances = np.square(rows).sum(axis=1)[:, None] + np.square(centres).sum(axis=1)
    distances -= 2 * (rows @ centres.T)
    return np.exp(-gamma * distances)


def solve_dual(gram: Array, y: Array, penalties: Array) -> Array:
    """The coefficients of the training rows, given each row's penalty."""
    from scipy.linalg import cho_factor, cho_solve

    system = gram.copy()
    system[np.diag_indices_from(system)] += penalties
    return cho_solve(cho_factor(system.T, overwrite_a=True, check_finite=False), y)


def calibrate(
    scores: Array, y: Array, weights: Array, target: Target, prior: Array
) -> tuple[float, Array]:
    """One slope, and a bias for each label, that turn held-out scores into logits."""
    from scipy.optimize import minimize

    if not target.probabilistic:
        return 1.0, prior
    # Half a row's worth of doubt keeps both finite where the scores separate the labels.
    y = y + (target.activate(np.zeros_like(y[:1])) - y) / (len(y) + 1)
    if target.activation == "softmax":
        weights = np.broadcast_to(target.row_weights(y, weights)[:, None], y.shape)

    def objective(line: Array) -> tuple[float, Array]:
        predictions = target.activate(line[0] * scores + line[1:])
        errors = weights * (predictions - y)
        loss = (weights * target.cell_losses(y, predictions)).sum()
        return loss, np.r_[(errors * scores).sum(), errors.sum(axis=0)]

    start = np.r_[4, target.link(y.mean(axis=0, keepdims=True))[0]]
    found = minimize(objective, start, jac=True, method="L-BFGS-B").x
    return float(found[0]), found[1:].astype(np.float32)


def _held_out(gram: Array, y: Array, penalties: Array, parts: Array) -> Array:
    """Each row's score from a fit on the other parts."""
    scores = np.zeros_like(y)
    for out in parts == np.unique(parts)[:, None]:
        if not out.all():
            dual = solve_dual(gram[np.ix_(~out, ~out)], y[~out], penalties[~out])
            scores[out] = gram[np.ix_(out, ~out)] @ dual
    return scores
