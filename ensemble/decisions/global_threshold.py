"""The best single threshold for all labels, on every split of the rows in one pass."""

import numpy as np

from ensemble.decisions.search import smooth_peak
from oof.arrays import Array
from oof.metrics import Counted, Metric
from oof.metrics.base import rows_of, weighted

STEP, REACH = 0.02, 12  # the thresholds tried are this far apart in logits, out to this logit
THRESHOLDS = np.append(-1e-6, 1 / (1 + np.exp(-np.arange(-REACH, REACH, STEP))))
SMOOTHING, NOISE = 0.5, 0.2
# A user's metric is called at the thresholds that leave off these shares of the positives.
TRIED_SHARES = np.sin(np.linspace(0.03, 1.45, 24)) ** 2


def best_thresholds(
    y: Array, p: Array, metric: Metric, folds: Array | None, weights: Array | None = None
) -> list[float]:
    """The best threshold on all rows, and then without each fold."""
    k = 0 if folds is None else folds.max() + 1
    part = np.zeros(len(y), np.intp) if folds is None else folds
    if not isinstance(metric, Counted):
        splits = (part != fold for fold in range(-1, k))
        return [
            _tried_threshold(y[rows], p[rows], metric, rows_of(weights, rows)) for rows in splits
        ]
    sums, rows = sums_at_thresholds(y, p, metric, part, weights), np.bincount(part)
    total, spread = sums.sum(axis=0), float(_levels(p[:: max(len(p) // 2000, 1)]).std())
    kept = [(total, len(y))] + [(total - sums[fold], len(y) - rows[fold]) for fold in range(k)]
    return [_peak(metric.combine(own), n, spread) for own, n in kept]


def _tried_threshold(y: Array, p: Array, metric: Metric, weights: Array | None) -> float:
    """For a metric that must be called at each threshold. They are tried among the positives."""
    positives = p[metric.hard(y)]
    thresholds = np.quantile(positives, TRIED_SHARES) if len(positives) else np.array([0.5])
    return float(
        thresholds[
            smooth_peak([metric.merit(y, p > threshold, weights) for threshold in thresholds])
        ]
    )


def sums_at_thresholds(
    y: Array, p: Array, metric: Counted, part: Array, weights: Array | None = None
) -> Array:
    """The metric's sums, as (parts of the rows, thresholds, terms)."""
    parts, labels = part.max() + 1, y.shape[1]
    level, true, shares = _levels(p), metric.hard(y), metric.counting_weights(y, weights)

    def from_level_up(level: Array, values: Array | None, by_label: bool = False) -> Array:
        width = labels if by_label else 1
        slot = (part[:, None] * len(THRESHOLDS) + level) * width + np.arange(labels) % width
        flat = None if values is None else values.ravel()
        totals = np.bincount(slot.ravel(), flat, parts * len(THRESHOLDS) * width)
        return totals.reshape(parts, -1, width)[:, ::-1].cumsum(axis=1)[:, ::-1]

    if metric.by != "row":
        counted = (weighted(true, shares), shares)
        hits, on = (from_level_up(level, values, metric.by == "label") for values in counted)
        actual, cells = (np.broadcast_to(each[:, :1], each.shape) for each in (hits, on))
        return np.concatenate([hits, on, actual, cells], axis=-1)

    # Each row's score with its first 0, 1, 2... labels on.
    keys = 2 * level + true
    if shares is None:
        ranked, on = np.sort(keys, axis=1)[:, ::-1], _running(np.ones((1, labels)))
        hits = _running(ranked & 1)
    else:
        order = np.argsort(-keys, axis=1)
        ranked, shares = (np.take_along_axis(each, order, axis=1) for each in (keys, shares))
        on, hits = _running(shares), _running(shares * (ranked & 1))
    row_weights = metric.row_weights(y, weights)
    scores = metric.formula(hits, on, hits[:, -1:], on[:, -1:]) * row_weights[:, None]
    all_off, sizes = (
        np.bincount(part, each)[:, None, None] for each in (scores[:, 0], row_weights)
    )
    totals = all_off + from_level_up(ranked >> 1, np.diff(scores, axis=1))
    return np.concatenate([totals, np.broadcast_to(sizes, totals.shape)], axis=-1)


def _running(values: Array) -> Array:
    """Each row's running total, from 0."""
    totals = np.zeros((len(values), values.shape[1] + 1), np.float32)
    np.cumsum(values, axis=1, out=totals[:, 1:])
    return totals


def _levels(p: Array) -> Array:
    """The position of the highest threshold that each value exceeds."""
    clipped = np.clip(p, 1e-7, 1 - 1e-7)
    logit = np.log(clipped / (1 - clipped))
    return np.clip(np.ceil((logit + REACH) / STEP), 0, len(THRESHOLDS) - 1).astype(np.int16)


def _peak(curve: Array, rows: int, spread: float) -> float:
    """The curve is jagged, and its very top is luck. Of the thresholds within noise of that top,
    take the one where the smoothed curve is highest."""
    width = max(SMOOTHING * spread * rows**-0.2, 0.1)
    reach = int(3 * width)
    kernel = np.exp(-np.square(np.arange(-reach, reach + 1) / width) / 2)
    smooth = np.convolve(np.pad(curve, reach, mode="edge"), kernel / kernel.sum(), mode="valid")
    smooth[curve < curve.max() - NOISE / np.sqrt(rows)] = -np.inf
    best = np.flatnonzero(smooth >= smooth.max() - 1e-12)
    return float(THRESHOLDS[best[len(best) // 2]])
