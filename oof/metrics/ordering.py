"""Metrics of the order within each set."""

import numpy as np

from oof.arrays import Array
from oof.metrics.base import Additive, ratio


def correlations(y: Array, predicted: Array) -> Array:
    """Pearson's for each row, which is Spearman's where both hold ranks. A constant row has 0."""
    a, b = (side - side.mean(axis=-1, keepdims=True, dtype=float) for side in (y, predicted))
    spread = np.sqrt(np.square(a).sum(axis=-1) * np.square(b).sum(axis=-1))
    return ratio((a * b).sum(axis=-1), spread)


class SetSpearman(Additive):
    """Of days, which are ranks already; averaged over sets."""

    decided = True

    def terms(self, y: Array, predicted: Array) -> Array:
        return correlations(y, predicted)[:, None]


SET_SPEARMAN = SetSpearman()
