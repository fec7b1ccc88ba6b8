"""One bootstrap shared by all candidates, so that their differences are paired."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from oof.arrays import Array

BLOCKS = 1000  # rows are drawn in random blocks, which has the same variance and is far cheaper
DRAWS = 1000
SLOW_DRAWS = 200  # for metrics that must be called on each resample
NORMAL = 1.96  # standard errors to each end of a 95% interval
MANY_UNITS = 300
SKEW_ERRORS, SKEW_NOISE = 2, 0.1  # what a unit of skewness adds to an end, and what chance makes


@dataclass(frozen=True)
class Scores:
    """A metric on all rows, then without each of the k folds, then on each bootstrap draw."""

    values: Array
    k: int
    greater: bool
    errors: float = NORMAL  # how many standard errors an interval reaches
    bounds: tuple[float, float] = (-np.inf, np.inf)
    one_mistake: float = 0  # the cost of a bad row of a kind that the sample happens to lack

    def score(self, without: int | None = None) -> float:
        return float(self.values[0 if without is None else 1 + without])

    def merit(self, without: int | None = None) -> float:
        """The score, signed so that more is better."""
        return self.score(without) * (1 if self.greater else -1)

    def interval(self) -> tuple[float, float]:
        """A 95% interval. Percentiles of the draws are too narrow with few positives, few groups
        or heavy tails, so it is built from their spread, and widened for each of those."""
        score, error, (least, most) = self.score(), self.error(), self.bounds
        skew = np.mean((self.deviations() / (error or 1)) ** 3) * (1 if self.greater else -1)
        below, above = (
            error * (self.errors + SKEW_ERRORS * max(side * skew - SKEW_NOISE, 0))
            for side in (-1, 1)
        )
        if not self.greater and least == 0 < score:  # a larger loss would also vary more
            above /= max(1 - above / score, 0.4)
        closed = np.isfinite(self.bounds).all()
        below = np.hypot(below, self.one_mistake * (closed or self.greater))
        above = np.hypot(above, self.one_mistake * (closed or not self.greater))
        low, high = max(score - below, min(least, score)), min(score + above, max(most, score))
        return float(low), float(high)

    def deviations(self, without: int | None = None) -> Array:
        """How each draw's merit departs from their mean. Without a fold, they spread more."""
        draws = self.values[1 + self.k :] * (1 if self.greater else -1)
        fewer_rows = 1 if without is None else np.sqrt(self.k / (self.k - 1))
        return np.nan_to_num(draws - np.nanmean(draws)) * fewer_rows

    def error(self, without: int | None = None) -> float:
        return float(self.deviations(without).std())

    def gain(self, other: "Scores") -> "Scores":
        """The paired difference, positive where this is the better."""
        sign = 1 if self.greater else -1
        return Scores(sign * (self.values - other.values) + 0.0, self.k, True, self.errors)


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
        self._errors = _errors_for(np.bincount(self.block))

    def scores(self, values: Array, greater: bool) -> Scores:
        return Scores(values, self.k, greater, self._errors)

    def sums(self, terms: Array) -> Array:
        return self.weights @ np.add.reduceat(terms[self._order], self._starts, dtype=float)

    def samples(self) -> Iterator[Array]:
        for weights in self.weights[: 1 + self.k + SLOW_DRAWS].astype(np.intp):
            yield np.repeat(np.arange(len(self.block)), weights[self.block])


def _errors_for(sizes: Array) -> float:
    """Student's t where there are few units, and more for the draws' own bias."""
    units = sizes.sum() ** 2 / np.square(sizes).sum()  # large groups count for more
    if units > MANY_UNITS:
        return NORMAL
    from scipy.special import stdtrit

    spare = max(units - 1, 1)
    return float(stdtrit(spare, 0.975) * np.sqrt(1 + 1 / spare))
