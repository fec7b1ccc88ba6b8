"""Metrics of masks. Each scores an image from three counts of pixels, and is 1 if all are 0."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oof.arrays import Array
from oof.metrics.base import Additive, ratio, weighted


def iou(true: Array, predicted: Array, shared: Array) -> Array:
    return ratio(shared, true + predicted - shared) + (true + predicted == 0)


def dice(true: Array, predicted: Array, shared: Array) -> Array:
    return ratio(2 * shared, true + predicted) + (true + predicted == 0)


def salt_iou(true: Array, predicted: Array, shared: Array) -> Array:
    """The share of the thresholds 10/20 to 19/20 that the IoU exceeds, counted in integers."""
    union = np.asarray(true + predicted - shared, np.int64)
    most_twentieths = (20 * np.asarray(shared, np.int64) - 1) // np.maximum(union, 1)
    return np.maximum(most_twentieths - 9, 0) / 10 + (union == 0)


@dataclass(frozen=True)
class MaskMetric(Additive):
    """The mean over images. The truth is an area per row; a prediction, an area and its hits."""

    of_counts: Callable[[Array, Array, Array], Array]
    decided = True

    def of_images(self, true: Array, *outcome: Array) -> Array:
        """Each image's own score."""
        return self.of_counts(true, *outcome)

    def parts(self, true: Array, *outcome: Array) -> tuple[Array, Array]:
        """What each image adds to the score's numerator and to its denominator."""
        scores = self.of_images(true, *outcome)
        return scores, np.ones_like(scores)

    def terms(self, y: Array, predicted: Array, weights: Array | None = None) -> Array:
        return weighted(np.column_stack(self.parts(y, *predicted.T)), weights)


class GlobalDice(MaskMetric):
    """Dice of all images' pixels together."""

    def parts(self, true: Array, *outcome: Array) -> tuple[Array, Array]:
        predicted, shared = outcome
        return 2.0 * shared, 1.0 * true + predicted

    def combine(self, sums: Array) -> Array:
        return super().combine(sums) + (sums[..., 1] == 0)


MASK_METRICS = {
    "salt_iou": MaskMetric(salt_iou),
    "iou": MaskMetric(iou),
    "dice": MaskMetric(dice),
    "global_dice": GlobalDice(dice),
}
