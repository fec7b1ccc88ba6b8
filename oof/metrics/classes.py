"""Metrics of the class, or the ranked classes, chosen for each row."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oof.arrays import Array
from oof.metrics.base import Additive, mean_terms, ratio
from oof.metrics.counts import Formula
from oof.metrics.resampling import Resampler


class Accuracy(Additive):
    decided = True

    def terms(self, y: Array, predicted: Array, weights: Array | None = None) -> Array:
        right = y.argmax(axis=1) == predicted.argmax(axis=1)
        return mean_terms(right, self.class_row_weights(y, weights))


class ClassCounts(Additive):
    """A function of each class's hits, predicted rows and true rows."""

    decided = True

    @abstractmethod
    def of_counts(self, hits: Array, chosen: Array, actual: Array) -> Array: ...

    def shares(self, y: Array, weights: Array | None) -> Array:
        return self.row_weights(y, weights)

    def terms(self, y: Array, predicted: Array, weights: Array | None = None) -> Array:
        return self._counts(y, predicted, weights, np.arange(len(y)))

    def sums(
        self, y: Array, predicted: Array, weights: Array | None, resampler: Resampler | None = None
    ) -> Array:
        """Counted by block of rows, since a row of counts for each row is large."""
        if resampler is None:
            return self._counts(y, predicted, weights, np.zeros(len(y), np.intp))[0]
        return resampler.weights @ self._counts(y, predicted, weights, resampler.block)

    def _counts(self, y: Array, predicted: Array, weights: Array | None, block: Array) -> Array:
        true, chosen, shares = y.argmax(axis=1), predicted.argmax(axis=1), self.shares(y, weights)
        classes, blocks = y.shape[1], block.max() + 1
        tallies = ((true, shares * (true == chosen)), (chosen, shares), (true, shares))
        counts = (np.bincount(block * classes + at, by, blocks * classes) for at, by in tallies)
        return np.hstack([each.reshape(blocks, classes) for each in counts])

    def combine(self, sums: Array) -> Array:
        return self.of_counts(*np.split(sums, 3, axis=-1))

    def class_merit(self, y: Array, weights: Array | None = None) -> Callable[[Array], float]:
        true, shares, count = y.argmax(axis=1), self.shares(y, weights).astype(float), y.shape[1]
        actual = np.bincount(true, shares, count)

        def merit(chosen: Array) -> float:
            counts = np.bincount(2 * chosen + (chosen == true), shares, 2 * count)
            return float(self.of_counts(counts[1::2], counts[::2] + counts[1::2], actual))

        return merit


@dataclass(frozen=True)
class ClassMean(ClassCounts):
    """A formula for each class against the rest, averaged over those that are true or predicted."""

    formula: Formula
    by_support: bool = False  # whether a class counts as often as it is true

    def of_counts(self, hits: Array, chosen: Array, actual: Array) -> Array:
        scores = self.formula(hits, chosen, actual, actual.sum(axis=-1, keepdims=True))
        return self.over_labels(scores, actual if self.by_support else chosen + actual > 0)


class BalancedAccuracy(ClassCounts):
    """The mean recall of the classes that are true."""

    balanced = True

    def of_counts(self, hits: Array, chosen: Array, actual: Array) -> Array:
        return self.over_labels(ratio(hits, actual), actual > 0)


class Matthews(ClassCounts):
    def shares(self, y: Array, weights: Array | None) -> Array:
        return self.class_row_weights(y, weights)

    def of_counts(self, hits: Array, chosen: Array, actual: Array) -> Array:
        size = actual.sum(axis=-1)
        covariance = hits.sum(axis=-1) * size - (chosen * actual).sum(axis=-1)
        a, b = (side.sum(axis=-1) ** 2 - np.square(side).sum(axis=-1) for side in (chosen, actual))
        return ratio(covariance, np.sqrt(np.maximum(a * b, 0)))


@dataclass(frozen=True)
class MapAtK(Additive):
    """Mean average precision of each row's first k labels, as Kaggle defines it.

    A prediction holds each label's place in its row's list: 1 for the first, 0 if not listed.
    """

    k: int
    decided = True

    def terms(self, y: Array, predicted: Array, weights: Array | None = None) -> Array:
        true = self.hard(y)
        rows, labels = np.nonzero(true & (predicted > 0) & (predicted <= self.k))
        hits = np.zeros((len(y), min(self.k, int(predicted.max(initial=1)))))
        hits[rows, predicted[rows, labels].astype(int) - 1] = 1
        precisions = hits * hits.cumsum(axis=1) / np.arange(1, hits.shape[1] + 1)
        scores = ratio(precisions.sum(axis=1), np.minimum(true.sum(axis=1), self.k))
        shares = self.class_row_weights if self.one_hot else self.row_weights
        return mean_terms(scores, shares(y, weights))


def top_places(p: Array, k: int) -> Array:
    """Each label's place in its row's list: 1 for the likeliest, and 0 past the first k."""
    places, left, rows = np.zeros(p.shape, np.int16), p.copy(), np.arange(len(p))
    for place in range(min(k, p.shape[1])):
        likeliest = left.argmax(axis=1)
        places[rows, likeliest], left[rows, likeliest] = place + 1, -np.inf
    return places
