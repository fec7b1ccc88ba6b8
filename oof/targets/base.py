"""What every kind of target provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from oof.arrays import Array
from oof.data.sheet import Sheet

EPSILON = 1e-6  # probabilities are kept this far from 0 and 1


class Target(ABC):
    """A kind of target. Truth and predictions are float32 arrays of (rows, labels)."""

    name: str
    activation: Literal["sigmoid", "softmax", "linear"]

    @abstractmethod
    def read(self, sheet: Sheet, columns: Sequence[str]) -> tuple[tuple[str, ...], Array]:
        """The label names and the truth held in these columns."""

    @abstractmethod
    def activate(self, logits: Array) -> Array:
        """Predictions from logits."""

    @abstractmethod
    def link(self, predictions: Array) -> Array:
        """Logits from predictions."""

    @abstractmethod
    def loss(self, y: Array, predictions: Array) -> Array:
        """A proper loss for each row."""

    def strata(self, y: Array) -> Array:
        """Boolean columns whose counts the folds should share evenly."""
        return y > 0


@dataclass(frozen=True)
class Truth:
    """The training rows, in the order of the labels file."""

    ids: list[str]
    labels: tuple[str, ...]
    y: Array  # multi-class is one-hot, and binary has one column
    target: Target
