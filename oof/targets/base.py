"""What every kind of target provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from oof.arrays import Array
from oof.data.names import pick
from oof.data.sheet import Sheet
from oof.errors import OutfoldError

EPSILON = 1e-6  # probabilities are kept this far from 0 and 1
MAX_LABELS = 20_000
MAX_CELLS = 1_000_000_000  # rows x labels


@dataclass(frozen=True)
class Truth:
    """The training rows, in the order of the labels file."""

    ids: list[str]
    labels: tuple[str, ...]
    y: Array  # multi-class is one-hot, and binary has one column
    target: "Target"
    classes: tuple[str, ...] = ()  # how a binary target spells no and yes

    def take(self, rows: Array) -> "Truth":
        return replace(self, ids=pick(self.ids, rows), y=self.y[rows])

    def by_id(self) -> "Truth":
        """Sorted, so that the order of a file's rows changes nothing."""
        return self.take(np.array(sorted(range(len(self.ids)), key=self.ids.__getitem__)))


class Target(ABC):
    """A kind of target. Truth and predictions are float32 arrays of (rows, labels)."""

    name: str
    activation: Literal["sigmoid", "softmax", "linear"]
    probabilistic = True

    @abstractmethod
    def read(
        self, ids: list[str], sheet: Sheet, columns: Sequence[str], separator: str | None = None
    ) -> Truth:
        """The truth held in these columns. `separator` is what parts tags in a cell."""

    @abstractmethod
    def activate(self, logits: Array) -> Array:
        """Predictions from logits."""

    @abstractmethod
    def link(self, predictions: Array) -> Array:
        """Logits from predictions."""

    def likelihood(self, y: Array, predictions: Array) -> Array:
        """The probability given to what happened: (rows, independent outcomes)."""
        return np.maximum(np.abs(predictions + (y - 1)), EPSILON)

    def loss(self, y: Array, predictions: Array) -> Array:
        """A proper loss for each row."""
        return -np.log(self.likelihood(y, predictions)).mean(axis=1)

    def normalise(self, predictions: Array) -> Array:
        """Valid predictions from approximate ones."""
        return predictions

    def curvature(self, predictions: Array) -> Array:
        """The loss's second derivative by each logit. The first is `predictions - y`."""
        return predictions * (1 - predictions)

    def strata(self, y: Array) -> Array:
        """Boolean columns whose counts the folds should share evenly."""
        return y > 0

    def strata_names(self, truth: Truth) -> Sequence[str]:
        return truth.labels


def indicators(source: object, rows: int, labels: int) -> Array:
    """An empty truth matrix, refused before it is allocated if it is too large."""
    if labels > MAX_LABELS or rows * labels > MAX_CELLS:
        raise OutfoldError(
            f"{source}: {rows:,} rows x {labels:,} labels is past the limit ({MAX_LABELS:,} "
            f"labels, {MAX_CELLS:,} cells); check that the target column and the task are right"
        )
    return np.zeros((rows, labels), np.float32)


def read_flags(sheet: Sheet, columns: Sequence[str]) -> Array:
    """0/1 columns. A count above 1 comes from a repeated tag, and is a yes."""
    values = sheet.numbers(columns)
    whole = (values >= 0) & (values == np.round(values))
    sheet.require(whole, columns, "is not 0 or 1; correct it, or name another target")
    return (values > 0).astype(np.float32)
