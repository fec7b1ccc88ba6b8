"""What a network's outputs mean: from truth to what it learns, and from logits to predictions."""

from dataclasses import dataclass

import numpy as np

from oof.arrays import Array
from oof.errors import OutfoldError, some, suggest
from oof.models.networks.registry import is_users
from oof.models.networks.settings import LOSSES, REGRESSION_LOSSES, NetworkSettings
from oof.targets import TARGETS, Target, Truth


@dataclass(frozen=True)
class Head:
    labels: tuple[str, ...]
    kind: str  # a name in TARGETS
    specialist: bool = False  # one more output stands for "none of these labels"
    offset: tuple[float, ...] = (0.0,)  # numbers are learnt in standard units
    scale: tuple[float, ...] = (1.0,)

    @property
    def target(self) -> Target:
        return TARGETS[self.kind]

    @property
    def outputs(self) -> int:
        return len(self.labels) + self.specialist

    def encode(self, y: Array, weights: Array | None) -> tuple[Array, Array]:
        """What the outputs learn, and each cell's weight. The mean row weighs 1."""
        weights = np.ones_like(y) if weights is None else weights
        if self.specialist:
            y = np.column_stack([y, np.maximum(1 - y.sum(axis=1), 0)])
            weights = np.column_stack([weights, weights.min(axis=1)])  # unknown if any is
        y = np.where(weights > 0, (y - self.offset) / self.scale, 0).astype(np.float32)
        return y, (weights / (self.target.row_weights(y, weights).mean() or 1)).astype(np.float32)

    def smoothed(self, y: Array, settings: NetworkSettings) -> Array:
        """Label smoothing: a share of each label goes to the guess that knows nothing."""
        blind = self.target.activate(np.zeros_like(y[:1]))
        return y + settings.label_smoothing * (blind - y)

    def decode(self, logits: Array) -> Array:
        predictions = self.target.activate(logits) * self.scale + self.offset
        return predictions[:, : len(self.labels)].astype(np.float32)


def head_for(
    labels: tuple[str, ...],
    target: Target,
    y: Array,
    specialist: bool,
    weights: Array | None = None,
) -> Head:
    """The head for a fold whose training rows have the truth `y`."""
    if specialist:
        return Head(labels, "multiclass", specialist=True)
    if target.probabilistic:
        return Head(labels, target.name)
    known = True if weights is None else (weights > 0) | ~weights.any(axis=0)
    mean = y.mean(axis=0, dtype=np.float64, where=known)
    std = y.std(axis=0, dtype=np.float64, where=known)
    return Head(labels, target.name, False, tuple(mean), tuple(np.where(std > 0, std, 1.0)))


def columns_covered(name: str, settings: NetworkSettings, truth: Truth) -> list[int]:
    """The columns of the truth that this network learns, if its settings suit them."""
    allowed = LOSSES if truth.target.probabilistic else REGRESSION_LOSSES
    if wrong := [loss for loss in settings.loss if loss not in allowed and not is_users(loss)]:
        raise OutfoldError(
            f"[base.{name}] loss: {some(wrong)} does not suit {truth.target.name}; "
            f"use {some(allowed)}"
        )
    if not truth.target.probabilistic and (settings.balance or settings.label_smoothing):
        raise OutfoldError(f"[base.{name}]: balance and label_smoothing need classes; remove them")
    if settings.exclusive is None:
        return list(range(len(truth.labels)))
    place = f"[base.{name}] exclusive"
    if truth.target.activation != "sigmoid":
        raise OutfoldError(f"{place}: only a multi-label task has exclusive labels; remove the key")
    for label in settings.exclusive:
        if label not in truth.labels:
            raise OutfoldError(f"{place}: no label {label!r}; {suggest(label, truth.labels)}")
    columns = [n for n, label in enumerate(truth.labels) if label in settings.exclusive]
    too_many = truth.y[:, columns].sum(axis=1) > 1.01  # soft labels may be rounded
    if clashes := [truth.ids[row] for row in np.flatnonzero(too_many)]:
        raise OutfoldError(
            f"{place}: {some(clashes)} carry more than one of these labels; "
            "correct those rows or shorten the list"
        )
    return columns
