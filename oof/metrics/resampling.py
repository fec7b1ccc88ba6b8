"""One bootstrap shared by all candidates, so that their differences are paired."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from oof.arrays import Array

BLOCKS = 1000  # rows are drawn in random blocks, which has the same variance and is far cheaper
DRAWS = 1000
SLOW_DRAWS = 200  # for metrics that must be called on each resample


@dataclass(frozen=True)
class Scores:
    """A metric on all rows, then without each of the k folds, then on each bootstrap draw."""

    values: Array
    k: int
    greater: bool

    def score(self, without: int | None = None) -> float:
        return float(self.values[0 if without is None else 1 + without])

    def merit(self, without: int | None = None) -> float:
        """The score, signed so that more is better."""
        return self.score(without) * (1 if self.greater else -1)

    def interval(self) -> tuple[float, float]:
        """95% of the draws."""
        low, high = np.nanpercentile(self.values[1 + self.k :], (2.5, 97.5))
        return float(low), float(high)

    def error(self, without: int | None = None) -> float:
        fewer_rows = 1 if without is None else np.sqrt(self.k / (self.k - 1))
        return float(np.nanstd(self.values[1 + self.k :]) * fewer_rows)

    def gain(self, other: "Scores") -> "Scores":
        """The paired difference, positive where this is the better."""
        sign = 1 if self.greater else -1
        return Scores(sign * (self.values - other.values) + 0.0, self.k, greater=True)


class Resampler:
    """Draws whole groups where there are groups. Folds number from 0."""

    def __init__(self, folds: Array, groups: Array | None = None) -> None:
        random = np.random.default_rng(0)
        self.folds, self.k = folds, int(folds.max()) + 1
        units = np.arange(len(folds)) if groups is None else groups
        slots = max(BLOCKS // self.k, 1) if units.max() >= BLOCKS else BLOCKS
        slot = random.permutation(units.max() + 1)[units] % slots
        names, self.block = np.unique(folds * slots + slot, return_inverse=True)
        count = len(names)
        without = names // slots != np.arange(self.k)[:, None]
        drawn = random.integers(count, size=(DRAWS, count))
        draws = [np.bincount(draw, minlength=count) for draw in drawn]
        without[~without.any(axis=1)] = True  # a lone fold cannot be left out
        self.weights = np.vstack([np.ones(count), without, *draws])
        self._order = np.argsort(self.block, kind="stable")
        self._starts = np.searchsorted(self.block[self._order], np.arange(count))
        self.rows = self.weights @ np.bincount(self.block)

    def sums(self, terms: Array) -> Array:
        return self.weights @ np.add.reduceat(terms[self._order], self._starts, dtype=float)

    def samples(self) -> Iterator[Array]:
        for weights in self.weights[: 1 + self.k + SLOW_DRAWS].astype(np.intp):
            yield np.repeat(np.arange(len(self.block)), weights[self.block])
