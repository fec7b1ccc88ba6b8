"""What every metric provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oof.arrays import Array
from oof.metrics.resampling import Resampler, Scores


class Metric(ABC):
    greater = True  # whether more is better
    decided = False  # whether it scores decisions, as opposed to probabilities or values

    @abstractmethod
    def __call__(self, y: Array, predicted: Array) -> float: ...

    def resampled(self, y: Array, predicted: Array, resampler: Resampler) -> Scores:
        scores = [self(y[rows], predicted[rows]) for rows in resampler.samples()]
        return resampler.scores(np.array(scores), self.greater)


class Additive(Metric):
    """A function of sums over rows, so that a thousand resamples cost one matrix product."""

    @abstractmethod
    def terms(self, y: Array, predicted: Array) -> Array:
        """What each row adds to the sums: (rows, terms)."""

    def combine(self, sums: Array, rows: Array) -> Array:
        """The score from sums of shape (..., terms) over this many rows."""
        return (sums / rows[..., None]).mean(axis=-1)

    def __call__(self, y: Array, predicted: Array) -> float:
        sums = self.terms(y, predicted).sum(axis=0, dtype=float)
        return float(self.combine(sums, np.array(len(y))))

    def resampled(self, y: Array, predicted: Array, resampler: Resampler) -> Scores:
        sums = resampler.sums(self.terms(y, predicted))
        return resampler.scores(self.combine(sums, resampler.rows), self.greater)


@dataclass(frozen=True)
class RowMean(Additive):
    """The mean of a score per row."""

    per_row: Callable[[Array, Array], Array]
    greater: bool = False

    def terms(self, y: Array, predicted: Array) -> Array:
        return self.per_row(y, predicted).reshape(len(y), -1)


def ratio(top: Array, bottom: Array) -> Array:
    """0 where the bottom is 0, as scikit-learn scores it."""
    return top / np.where(bottom == 0, 1, bottom)
