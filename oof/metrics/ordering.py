"""Metrics of the order within each set."""

from oof.arrays import Array
from oof.metrics.base import Additive
from oof.targets.ordering import correlations


class SetSpearman(Additive):
    """Of days, which are ranks already; averaged over sets."""

    decided = True

    def terms(self, y: Array, predicted: Array) -> Array:
        return correlations(y, predicted)[:, None]


SET_SPEARMAN = SetSpearman()
