"""The former names of what `global_threshold` holds."""

from ensemble.decisions.global_threshold import THRESHOLDS, sums_at_thresholds

CUTS, sums_at_cuts = THRESHOLDS, sums_at_thresholds
