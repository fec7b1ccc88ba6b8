"""Metrics of order."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from oof.arrays import Array
from oof.errors import OutfoldError
from oof.metrics.base import Additive, Metric, add_up, ratio
from oof.metrics.resampling import Resampler

CHUNK_LABELS = 16  # the terms of many labels at once would take eight times the table's memory


class Ranking(Additive):
    """A score per label, averaged over the labels that have both positives and negatives.

    Each row's terms are its influence on the score (for AUC, DeLong's placement), so the score
    is exact, and its resamples are right to first order with no further sorting.
    """

    rank_based = True
    bounds = (0, 1)

    @abstractmethod
    def placements(self, positives: Array, negatives: Array) -> tuple[Array, Array]:
        """From the weight at each distinct prediction, highest first, a value for a positive
        and one for a negative there."""

    @abstractmethod
    def of_sums(
        self, positives: Array, of_positives: Array, negatives: Array, of_negatives: Array
    ) -> Array:
        """The score, from each side's weight and the weighted sum of its placements."""

    def terms(self, y: Array, predicted: Array, weights: Array | None = None) -> Array:
        return self._terms(self.hard(y), predicted, self.column_weights(y, weights))

    def sums(
        self, y: Array, predicted: Array, weights: Array | None, resampler: Resampler | None = None
    ) -> Array:
        true, weights, chunks = self.hard(y), self.column_weights(y, weights), []
        for start in range(0, y.shape[1], CHUNK_LABELS):
            at = np.s_[:, start : start + CHUNK_LABELS]
            terms = self._terms(true[at], predicted[at], None if weights is None else weights[at])
            chunks.append(add_up(terms, resampler))
        if not any(chunk.any() for chunk in chunks):
            raise OutfoldError("this metric needs a label with both positive and negative rows")
        return np.concatenate(chunks, axis=-1)

    def _terms(self, true: Array, predicted: Array, weights: Array | None) -> Array:
        terms = np.zeros((true.shape[1], 4, len(true)))
        for label, values in enumerate(np.negative(predicted.T, dtype=float, order="C")):
            shares = 1.0 if weights is None else weights[:, label]
            sides = (true[:, label] * shares, ~true[:, label] * shares)
            if not (sides[0].any() and sides[1].any()):
                continue
            level = np.unique(values, return_inverse=True)[1]
            placed = self.placements(*(np.bincount(level, side) for side in sides))
            for at, (side, place) in enumerate(zip(sides, placed, strict=True)):
                terms[label, 2 * at], terms[label, 2 * at + 1] = side, side * place[level]
        return terms.reshape(-1, len(true)).T

    def combine(self, sums: Array) -> Array:
        positives, of_positives, negatives, of_negatives = (sums[..., at::4] for at in range(4))
        scores = np.clip(self.of_sums(positives, of_positives, negatives, of_negatives), 0, 1)
        return self.over_labels(scores, (positives > 0) & (negatives > 0))


@dataclass(frozen=True)
class Auc(Ranking):
    """The area under the ROC curve and above a true-positive rate; at most 1 less that rate."""

    least_tpr: float = 0

    def placements(self, positives: Array, negatives: Array) -> tuple[Array, Array]:
        positives, negatives = positives / positives.sum(), negatives / negatives.sum()
        tpr, beaten = np.cumsum(positives), 1 - np.cumsum(negatives) + negatives / 2
        height = tpr - positives / 2
        if self.least_tpr:
            # Tied rows make a sloping piece of the curve, of which a part may be above the rate.
            high, low = (np.maximum(t - self.least_tpr, 0) for t in (tpr, tpr - positives))
            height = (high + low) / 2 * np.where(low > 0, 1, ratio(high, positives))
            beaten = np.minimum(beaten, beaten[np.argmax(high > 0)])
        return beaten - positives @ beaten, height

    def of_sums(
        self, positives: Array, of_positives: Array, negatives: Array, of_negatives: Array
    ) -> Array:
        return ratio(of_positives, positives) + ratio(of_negatives, negatives)


class AveragePrecision(Ranking):
    def placements(self, positives: Array, negatives: Array) -> tuple[Array, Array]:
        listed = np.cumsum(positives + negatives)
        precision = ratio(np.cumsum(positives), listed)
        # A row moves the precision of every positive that is ranked with it or below it.
        raises, lowers = (
            np.cumsum(ratio(positives * change, listed)[::-1])[::-1]
            for change in (1 - precision, precision)
        )
        return precision + raises, -lowers

    def of_sums(
        self, positives: Array, of_positives: Array, negatives: Array, of_negatives: Array
    ) -> Array:
        return ratio(of_positives + of_negatives, positives)


class Spearman(Metric):
    """Rank correlation, averaged over columns. A constant column scores 0."""

    rank_based = True

    def __call__(self, y: Array, predicted: Array, weights: Array | None = None) -> float:
        weights = np.ones(y.shape) if weights is None else weights
        scores = []
        for true, values, shares in zip(y.T, predicted.T, weights.T, strict=True):
            a, b = (_centred_ranks(side, shares) for side in (true, values))
            scores.append(ratio(shares @ (a * b), np.sqrt((shares @ a**2) * (shares @ b**2))))
        return float(self.over_labels(np.array(scores), weights.sum(axis=0) > 0))


def _centred_ranks(values: Array, weights: Array) -> Array:
    """A row of weight 2 ranks as two tied rows would."""
    level = np.unique(values, return_inverse=True)[1]
    sizes = np.bincount(level, weights)
    return (np.cumsum(sizes) - sizes / 2 - sizes.sum() / 2)[level]
