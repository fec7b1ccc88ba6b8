"""What every kind of target provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal

import numpy as np
import polars as pl

from oof.arrays import Array
from oof.data.masks import Masks
from oof.data.names import pick
from oof.data.sheet import Sheet
from oof.errors import OutfoldError

EPSILON = 1e-6  # probabilities are kept this far from 0 and 1
MAX_LABELS = 20_000
MAX_CELLS = 500_000_000  # rows x labels; the second level needs up to 100 bytes for each
REPEATED_TAGS = 0.1  # more counts above 1 than this share of the positives are votes
NOT_A_FLAG = "is not from 0 to 1; correct it, or list it under [data] unknown"


@dataclass(frozen=True)
class Truth:
    """The training rows, in the order of the labels file."""

    ids: list[str]
    labels: tuple[str, ...]
    y: Array  # multi-class is one-hot, and binary has one column
    target: "Target"
    classes: tuple[str, ...] = ()  # how a binary target spells no and yes
    masks: Masks | None = None  # in segmentation, where `y` is only their coverage
    weights: Array | None = None  # (rows,)
    label_weights: Array | None = None  # (labels,)
    known: Array | None = None  # (rows, labels), False where a cell is unknown and `y` holds 0
    transform: str | None = None  # a name in TRANSFORMS; `y` stays on the original scale
    helpers: int = 0  # how many of the last labels only train, and are never scored

    @property
    def is_soft(self) -> bool:
        """Whether some labels are probabilities between 0 and 1."""
        return self.target.probabilistic and bool(((self.y > 0) & (self.y < 1)).any())

    @property
    def cell_weights(self) -> Array | None:
        """(rows, labels): how much each cell counts, or None where all count alike."""
        rows = None if self.weights is None else self.weights[:, None]
        factors = [each for each in (rows, self.label_weights, self.known) if each is not None]
        return reduce(np.multiply, factors, np.ones_like(self.y)) if factors else None

    def content(self) -> list[object]:
        """What a key must hold of the truth."""
        codes = self.masks and self.masks.codes
        return [self.target.name, self.labels, self.y, codes, self.cell_weights, self.transform]

    def take(self, rows: Array) -> "Truth":
        return replace(
            self,
            ids=pick(self.ids, rows),
            y=self.y[rows],
            masks=self.masks and self.masks.take(rows),
            weights=None if self.weights is None else self.weights[rows],
            known=None if self.known is None else self.known[rows],
        )

    def followed_by(self, other: "Truth", prefix: str) -> "Truth":
        """`other`'s ids get a prefix, since they may repeat ours."""

        def joined(name: str, ones: Callable[[Array], Array]) -> Array | None:
            parts = [(getattr(truth, name), truth.y) for truth in (self, other)]
            if all(part is None for part, _ in parts):
                return None
            return np.concatenate([ones(y) if part is None else part for part, y in parts])

        return replace(
            self,
            ids=[*self.ids, *(prefix + id_ for id_ in other.ids)],
            y=np.vstack([self.y, other.y]),
            masks=self.masks and other.masks and self.masks.followed_by(other.masks),
            weights=joined("weights", lambda y: np.ones(len(y), np.float32)),
            known=joined("known", lambda y: np.ones(y.shape, bool)),
        )

    def id_order(self) -> Array:
        """The rows sorted by id, so that the order of a file's rows changes nothing."""
        return pl.Series(self.ids, dtype=pl.String).arg_sort().to_numpy().astype(np.intp)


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
        """The probability given to what happened: (rows, independent outcomes). For hard labels."""
        return np.maximum(np.abs(predictions + (y - 1)), EPSILON)

    def cell_losses(self, y: Array, predictions: Array) -> Array:
        yes, no = np.maximum(predictions, EPSILON), np.maximum(1 - predictions, EPSILON)
        return -(y * np.log(yes) + (1 - y) * np.log(no))

    def loss(self, y: Array, predictions: Array, weights: Array | None = None) -> Array:
        """A proper loss for each row. With `weights`, which are `Truth.cell_weights`, the mean
        loss is the sum of these over the sum of `row_weights`."""
        cells = self.cell_losses(y, predictions)
        return (cells if weights is None else cells * weights).mean(axis=1)

    def row_weights(self, y: Array, weights: Array) -> Array:
        """How much each row counts, given how much each cell does."""
        return weights.mean(axis=1)

    def normalise(self, predictions: Array) -> Array:
        """Valid predictions from approximate ones."""
        return predictions

    def curvature(self, predictions: Array) -> Array:
        """The loss's second derivative by each logit. The first is `predictions - y`."""
        return predictions * (1 - predictions)

    def strata(self, y: Array) -> Array:
        """Boolean columns whose counts the folds should share evenly."""
        return y >= 0.5

    def strata_names(self, truth: Truth) -> Sequence[str]:
        return truth.labels


def distinct_cells(sheet: Sheet, column: str) -> tuple[list[str], Array]:
    """A column's distinct cells, and which of them each row has. Labels repeat, so working on
    these is far quicker than on every cell."""
    cells = sheet.cells(sheet.find(column)).cast(pl.String).str.strip_chars().fill_null("")
    distinct = cells.unique(maintain_order=True)
    return distinct.to_list(), cells.cast(pl.Enum(distinct)).to_physical().to_numpy()


def indicators(source: object, rows: int, labels: int) -> Array:
    """An empty truth matrix, refused before it is allocated if it is too large."""
    if labels > MAX_LABELS or rows * labels > MAX_CELLS:
        raise OutfoldError(
            f"{source}: {rows:,} rows x {labels:,} labels is past the limit ({MAX_LABELS:,} "
            f"labels, {MAX_CELLS:,} cells); check that the target column and the task are right"
        )
    return np.zeros((rows, labels), np.float32)


def read_flags(sheet: Sheet, columns: Sequence[str]) -> Array:
    """Columns of 0 and 1, or of soft labels. A rare count above 1 is a repeated tag, and a yes."""
    values = sheet.numbers(columns)
    if (np.abs(values) == 1).all():  # -1 is a no where there is no 0
        values = np.maximum(values, 0)
    whole = values == np.round(values)
    fits = (values >= 0) & ((values <= 1) | whole.all())
    sheet.require(fits, columns, NOT_A_FLAG)
    counted = (values > 1).any(axis=0).mean() >= 0.5  # in most columns
    if counted and (values > 1).sum() > max(REPEATED_TAGS * (values > 0).sum(), 1):
        problem = "is a count; set [data] votes to the number of voters, or to 1 if any is a yes"
        sheet.require(values <= 1, columns, problem)
    return np.minimum(values, 1).astype(np.float32)
