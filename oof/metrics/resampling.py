"""One bootstrap shared by all candidates, so that their differences are paired."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from oof.arrays import Array

BLOCKS = 1000  # rows are drawn in random blocks, which has the same variance and is far cheaper
DRAWS = 1000
SLOW_DRAWS = 200  # for metrics that must be called on each resample
TAIL = 0.025
MANY_UNITS = 300


@dataclass(frozen=True)
class Scores:
    """A metric on all rows, then without each of the k folds, then on each bootstrap draw."""

    values: Array
    k: int
    greater: bool
    tail: float = TAIL  # the share of the draws that an interval leaves out at each end

    def score(self, without: int | None = None) -> float:
        return float(self.values[0 if without is None else 1 + without])

    def merit(self, without: int | None = None) -> float:
        """The score, signed so that more is better."""
        return self.score(without) * (1 if self.greater else -1)

    def interval(self) -> tuple[float, float]:
        """A 95% interval."""
        low, high = np.nanquantile(self.values[1 + self.k :], (self.tail, 1 - self.tail))
        return float(low), float(high)

    def error(self, without: int | None = None) -> float:
        fewer_rows = 1 if without is None else np.sqrt(self.k / (self.k - 1))
        return float(np.nanstd(self.values[1 + self.k :]) * fewer_rows)

    def gain(self, other: "Scores") -> "Scores":
        """The paired difference, positive where this is the better."""
        sign = 1 if self.greater else -1
        return replace(self, values=sign * (self.values - other.values) + 0.0, greater=True)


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
        self._tail = _tail_for(np.bincount(self.block))

    def scores(self, values: Array, greater: bool) -> Scores:
        return Scores(values, self.k, greater, self._tail)

    def sums(self, terms: Array) -> Array:
        return self.weights @ np.add.reduceat(terms[self._order], self._starts, dtype=float)

    def samples(self) -> Iterator[Array]:
        for weights in self.weights[: 1 + self.k + SLOW_DRAWS].astype(np.intp):
            yield np.repeat(np.arange(len(self.block)), weights[self.block])


def _tail_for(sizes: Array) -> float:
    """Draws of a few units spread too little, so more of them are kept, by as much as Student's t
    is wider than the normal: the expanded percentile interval."""
    units = sizes.sum() ** 2 / np.square(sizes).sum()  # large groups count for more
    if units > MANY_UNITS:
        return TAIL
    from scipy.special import ndtr, stdtrit

    spare = max(units - 1, 1)
    return float(ndtr(stdtrit(spare, TAIL) * np.sqrt(1 + 1 / spare)))
