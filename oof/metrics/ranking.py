"""Metrics of order."""

import numpy as np

from oof.arrays import Array
from oof.errors import OutfoldError
from oof.metrics.base import Additive, Metric, ratio


class Auc(Additive):
    """ROC AUC, averaged over the labels that have both positives and negatives.

    A row's term is the share of the other class that it is rightly ordered against (DeLong's
    placement), so the score is exact and its resamples are right to first order.
    """

    def terms(self, y: Array, predicted: Array) -> Array:
        columns = []
        for truth, values in zip(y.T > 0, np.ascontiguousarray(predicted.T), strict=True):
            if truth.all() or not truth.any():
                continue
            level = np.unique(values, return_inverse=True)[1]
            positives, negatives = (np.bincount(level, side) for side in (truth, ~truth))
            beaten = (np.cumsum(negatives) - negatives / 2) / negatives.sum()
            above = 1 - (np.cumsum(positives) - positives / 2) / positives.sum()
            auc = positives @ beaten / positives.sum()
            columns += [truth, truth * beaten[level], ~truth * (above[level] - auc)]
        if not columns:
            raise OutfoldError("auc needs a label with both positive and negative rows")
        return np.array(columns).T

    def combine(self, sums: Array, rows: Array) -> Array:
        positives, placed, shift = sums[..., 0::3], sums[..., 1::3], sums[..., 2::3]
        negatives = rows[..., None] - positives
        scored = (positives > 0) & (negatives > 0)
        aucs = np.clip(ratio(placed, positives) + ratio(shift, negatives), 0, 1)
        count = scored.sum(axis=-1)
        return np.where(count > 0, ratio((aucs * scored).sum(axis=-1), count), np.nan)


class Spearman(Metric):
    """Rank correlation, averaged over columns. A constant column scores 0."""

    def __call__(self, y: Array, predicted: Array) -> float:
        from scipy.stats import rankdata

        a, b = (rankdata(side, axis=0) - (len(y) + 1) / 2 for side in (y, predicted))
        spread = np.sqrt(np.square(a).sum(axis=0) * np.square(b).sum(axis=0))
        return float(ratio((a * b).sum(axis=0), spread).mean())
