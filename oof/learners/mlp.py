"""One small network with an output per label, added to the blend's logits.

It is written in NumPy because scikit-learn's takes no offset, and TensorFlow takes longer to
import than this takes to train.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from oof.arrays import Array
from oof.learners.base import Features, Learner, boldness

CHUNK = 8192  # rows predicted at once


class Mlp(Learner):
    hidden: tuple[PositiveInt, ...] = (128, 64)
    epochs: PositiveInt = 20
    max_steps: PositiveInt = 400
    batch_size: PositiveInt = 256
    learning_rate: PositiveFloat = 0.003
    weight_decay: NonNegativeFloat | None = None
    dropout: float | None = Field(None, ge=0, lt=1)  # of the inputs

    def larger_settings(self, step: int, rows: int) -> dict[str, Any]:
        bold = boldness(rows) * 2**step
        return {
            "epochs": self.epochs * 2**step,
            "max_steps": self.max_steps * 2**step,
            "weight_decay": _decay(bold),
            "dropout": _dropout(bold),
        }

    def steps(self, rows: int) -> int:
        """The default `max_steps` does not cut short the `epochs` that a user asks for."""
        steps = self.epochs * rows // min(self.batch_size, rows)
        uncapped = "epochs" in self.model_fields_set and "max_steps" not in self.model_fields_set
        return steps if uncapped else min(steps, self.max_steps)

    def fit(self, features: Features, y: Array, seed: int) -> list[Array]:
        """The inputs' centre and scale, then a matrix and a bias for each layer."""
        random = np.random.default_rng(seed)
        x = _inputs(features, slice(None))
        centre, scale = x.mean(axis=0), 1 / np.maximum(x.std(axis=0), 0.1)
        x -= centre
        x *= scale
        sizes = (x.shape[1], *self.hidden, y.shape[1])
        flat = np.zeros(sum((a + 1) * b for a, b in pairwise(sizes)), np.float32)
        slope, first, second = (np.zeros_like(flat) for _ in range(3))
        layers, slopes = _views(flat, sizes), _views(slope, sizes)
        for matrix in layers[:-2:2]:  # the last layer starts at zero, and so at the blend
            matrix[:] = random.normal(0, np.sqrt(2 / len(matrix)), matrix.shape)

        bold = boldness(len(x))
        decay = _decay(bold) if self.weight_decay is None else self.weight_decay
        dropout = _dropout(bold) if self.dropout is None else self.dropout
        batch, steps = min(self.batch_size, len(x)), self.steps(len(x))
        order = np.concatenate([random.permutation(len(x)) for _ in range(self.epochs)])
        objective = features.objective(y)
        # Each step takes a window of one long mask, which is cheaper than drawing its own.
        kept = (random.random((2 * batch, x.shape[1])) >= dropout) / (1 - dropout)
        kept = kept.astype(np.float32)
        for step, start in enumerate(random.integers(batch, size=steps), 1):
            rows = order[(step - 1) * batch : step * batch]
            outputs = forward(layers, x[rows] * kept[start : start + batch])
            p = features.target.activate(features.blend[rows] + outputs[-1])
            backward(layers, outputs, objective.take(rows).slope(p) / batch, slopes)
            # AdamW, with a rate that falls to zero.
            rate = self.learning_rate * (1 - (step - 1) / steps)
            first += 0.1 * (slope - first)
            second += 0.01 * (slope * slope - second)
            unbiased = rate * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
            flat *= 1 - rate * decay
            flat -= unbiased * first / (np.sqrt(second) + 1e-5)
        return [centre, scale, *layers]

    def correct(self, model: list[Array], features: Features) -> Array:
        centre, scale, *layers = model
        chunks = (slice(start, start + CHUNK) for start in range(0, len(features.blend), CHUNK))
        inputs = ((_inputs(features, rows) - centre) * scale for rows in chunks)
        return np.vstack([forward(layers, x)[-1] for x in inputs])


def _decay(bold: float) -> float:
    return 3 / bold**2


def _dropout(bold: float) -> float:
    return min(0.3 / bold, 0.5)


def forward(layers: list[Array], x: Array) -> list[Array]:
    """The input, and then each layer's output."""
    outputs = [x]
    for at in range(0, len(layers), 2):
        value = outputs[-1] @ layers[at] + layers[at + 1]
        outputs.append(np.maximum(value, 0) if at + 2 < len(layers) else value)
    return outputs


def backward(layers: list[Array], outputs: list[Array], error: Array, slopes: list[Array]) -> None:
    for at in range(len(layers) - 2, -1, -2):
        below = outputs[at // 2]
        np.matmul(below.T, error, out=slopes[at])
        error.sum(axis=0, out=slopes[at + 1])
        if at:
            error = (error @ layers[at].T) * (below > 0)


def _inputs(features: Features, rows: slice) -> Array:
    blend = features.blend[rows]
    deviations = features.deviations[:, :, rows].reshape(-1, len(blend)).T
    return np.ascontiguousarray(np.hstack([blend, deviations, features.extra[rows]]))


def _views(flat: Array, sizes: tuple[int, ...]) -> list[Array]:
    views, start = [], 0
    for a, b in pairwise(sizes):
        block = flat[start : start + (a + 1) * b].reshape(a + 1, b)
        views += [block[:-1], block[-1]]
        start += block.size
    return views
