"""What every metric provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oof.arrays import Array
from oof.metrics.resampling import Resampler, Scores


@dataclass(frozen=True, kw_only=True)
class Metric(ABC):
    """Scores predictions against the truth `y`, both (rows, labels).

    `weights` is `Truth.cell_weights`: row weight x label weight, and 0 in unknown cells.
    """

    one_hot: bool = False  # whether the columns are classes that exclude each other
    label_weights: tuple[float, ...] | None = None  # 0 for a label that is not scored

    greater = True  # whether more is better
    decided = False  # whether it scores decisions, as opposed to probabilities or values
    rank_based = False  # whether only the order of the rows' predictions counts
    balanced = False  # whether every class counts alike, however few rows it has

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest score that there can be."""
        return (-1, 1) if self.greater else (0, np.inf)

    @property
    def built_in(self) -> "Metric":
        """The metric whose searches serve this one: itself, unless it is a user's."""
        return self

    @abstractmethod
    def __call__(self, y: Array, predicted: Array, weights: Array | None = None) -> float: ...

    def merit(self, y: Array, predicted: Array, weights: Array | None = None) -> float:
        """The score, signed so that more is better."""
        return self(y, predicted, weights) * (1 if self.greater else -1)

    def resampled(
        self, y: Array, predicted: Array, resampler: Resampler, weights: Array | None = None
    ) -> Scores:
        scores = [self(y[r], predicted[r], rows_of(weights, r)) for r in resampler.samples()]
        return resampler.scores(np.array(scores), self.greater)

    def class_merit(self, y: Array, weights: Array | None = None) -> Callable[[Array], float]:
        """The merit of a class number for each row, for searches that try many. In one column of
        whole grades, a grade's number is its place among the true grades."""
        if not self.one_hot:
            grades = np.unique(y)
            return lambda chosen: self.merit(y, grades[chosen, None], weights)
        classes = np.arange(y.shape[1])
        return lambda chosen: self.merit(y, chosen[:, None] == classes, weights)

    def hard(self, y: Array) -> Array:
        """Soft labels as the majority's verdict, for metrics that need right and wrong."""
        return np.arange(y.shape[1]) == y.argmax(axis=1)[:, None] if self.one_hot else y > 0.5

    def cell_weights(self, y: Array, weights: Array | None) -> Array | None:
        """How much each cell counts in a total. A class's weight goes to all of its rows."""
        if self.label_weights is not None:
            labels = np.array(self.label_weights, np.float32)
            weights = (
                np.broadcast_to(labels, y.shape) if weights is None else weights * (labels > 0)
            )
        if weights is None or not self.one_hot:
            return weights
        return np.broadcast_to((y * weights).sum(axis=1, keepdims=True), y.shape)

    def row_weights(self, y: Array, weights: Array | None) -> Array:
        """(rows,), without the labels' weights."""
        if weights is None:
            return np.ones(len(y), np.float32)
        labels = np.array(self.label_weights or np.ones(y.shape[1]))
        return ratio(weights @ (labels > 0), (weights > 0) @ labels)

    def class_row_weights(self, y: Array, weights: Array | None) -> Array:
        """(rows,), each times the weight of its class."""
        cells = self.cell_weights(y, weights)
        return np.ones(len(y), np.float32) if cells is None else cells[:, 0]

    def column_weights(self, y: Array, weights: Array | None) -> Array | None:
        """How much each cell counts within its own column, for a score per label."""
        if weights is None or not self.one_hot:
            return weights
        return np.broadcast_to(self.row_weights(y, weights)[:, None], y.shape)

    def over_labels(self, scores: Array, scored: Array) -> Array:
        """The weighted mean of the `scored` labels' scores. NaN where there are none."""
        shares = scored * np.array(self.label_weights or 1.0)
        total = shares.sum(axis=-1)
        return np.where(total > 0, ratio((scores * shares).sum(axis=-1), total), np.nan)


class Additive(Metric):
    """A function of sums over rows, so that a thousand resamples cost one matrix product."""

    @abstractmethod
    def terms(self, y: Array, predicted: Array, weights: Array | None = None) -> Array:
        """What each row adds to the sums: (rows, terms)."""

    def combine(self, sums: Array) -> Array:
        """The score from sums of shape (..., terms). By default, those of `mean_terms`."""
        return ratio(sums[..., 0], sums[..., 1])

    def sums(
        self, y: Array, predicted: Array, weights: Array | None, resampler: Resampler | None = None
    ) -> Array:
        """Over all rows, or over each resample."""
        return add_up(self.terms(y, predicted, weights), resampler)

    def __call__(self, y: Array, predicted: Array, weights: Array | None = None) -> float:
        return float(self.combine(self.sums(y, predicted, weights)))

    def resampled(
        self, y: Array, predicted: Array, resampler: Resampler, weights: Array | None = None
    ) -> Scores:
        sums = self.sums(y, predicted, weights, resampler)
        return resampler.scores(self.combine(sums), self.greater)


@dataclass(frozen=True)
class RowMean(Additive):
    """The mean of a score per row."""

    per_row: Callable[[Array, Array], Array]
    greater: bool = False
    bounds = (-np.inf, np.inf)

    def terms(self, y: Array, predicted: Array, weights: Array | None = None) -> Array:
        scores = self.per_row(y, predicted).reshape(len(y), -1).mean(axis=1)
        return mean_terms(scores, self.row_weights(y, weights))


def add_up(terms: Array, resampler: Resampler | None) -> Array:
    return resampler.sums(terms) if resampler else terms.sum(axis=0, dtype=float)


def mean_terms(scores: Array, row_weights: Array) -> Array:
    """The numerator and the denominator of a weighted mean."""
    return np.array([scores * row_weights, row_weights]).T


def weighted(values: Array, weights: Array | None) -> Array:
    return values if weights is None else values * weights


def rows_of(weights: Array | None, rows: Array | slice) -> Array | None:
    return None if weights is None else weights[rows]


def row_sums(cells: Array) -> Array:
    """Several times quicker than `sum(axis=1)` where there are few columns."""
    return cells @ np.ones(cells.shape[1], np.result_type(cells, np.float32))


def ratio(top: Array, bottom: Array) -> Array:
    """0 where the bottom is 0, as scikit-learn scores it."""
    return top / np.where(bottom == 0, 1, bottom)
