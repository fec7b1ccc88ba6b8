"""Metrics of the order within each set."""

from oof.arrays import Array
from oof.metrics.base import Additive, mean_terms
from oof.targets.ordering import correlations


class SetSpearman(Additive):
    """Of days, which are ranks already; averaged over sets."""

    decided = True

    def terms(self, y: Array, predicted: Array, weights: Array | None = None) -> Array:
        return mean_terms(correlations(y, predicted), self.row_weights(y, weights))


SET_SPEARMAN = SetSpearman()
