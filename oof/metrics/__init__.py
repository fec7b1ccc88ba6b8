"""Metrics, and their paired bootstrap."""

from oof.metrics.base import Additive, Metric, RowMean
from oof.metrics.counts import Counted, FBeta
from oof.metrics.resampling import Resampler, Scores

__all__ = ["Additive", "Counted", "FBeta", "Metric", "Resampler", "RowMean", "Scores"]
