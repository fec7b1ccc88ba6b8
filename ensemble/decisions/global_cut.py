"""The best single threshold for all labels, on every split of the rows in one pass."""

import numpy as np

from oof.arrays import Array
from oof.metrics import Counted, Metric

STEP, REACH = 0.02, 12  # the cuts tried are this far apart in logits, out to this logit
CUTS = np.append(-1e-6, 1 / (1 + np.exp(-np.arange(-REACH, REACH, STEP))))
SMOOTHING, NOISE = 0.5, 0.2
PLAIN_CUTS = np.arange(1, 50) / 50  # for a metric that must be called at each


def best_cuts(y: Array, p: Array, metric: Metric, folds: Array | None) -> list[float]:
    """The best cut on all rows, and then without each fold."""
    k = 0 if folds is None else folds.max() + 1
    part = np.zeros(len(y), np.intp) if folds is None else folds
    if not isinstance(metric, Counted):
        sign = 1 if metric.greater else -1
        splits = [part != fold for fold in range(-1, k)]
        curves = [[sign * metric(y[rows], p[rows] > cut) for cut in PLAIN_CUTS] for rows in splits]
        return [float(PLAIN_CUTS[np.nanargmax(curve)]) for curve in curves]
    sums, rows = sums_at_cuts(y, p, metric, part), np.bincount(part)
    total, spread = sums.sum(axis=0), float(_levels(p[:: max(len(p) // 2000, 1)]).std())
    kept = [(total, len(y))] + [(total - sums[fold], len(y) - rows[fold]) for fold in range(k)]
    return [_peak(metric.combine(own, np.full(len(CUTS), n)), n, spread) for own, n in kept]


def sums_at_cuts(y: Array, p: Array, metric: Counted, part: Array) -> Array:
    """The metric's sums for each part of the rows and each cut: (parts, cuts, terms)."""
    parts, labels = part.max() + 1, y.shape[1]
    level = _levels(p)

    def from_level_up(level: Array, weights: Array | None, by_label: bool = False) -> Array:
        width = labels if by_label else 1
        slot = (part[:, None] * len(CUTS) + level) * width + np.arange(labels) % width
        flat = None if weights is None else weights.ravel()
        totals = np.bincount(slot.ravel(), flat, parts * len(CUTS) * width)
        return totals.reshape(parts, -1, width)[:, ::-1].cumsum(axis=1)[:, ::-1]

    if metric.by != "row":
        hits, on = (from_level_up(level, weights, metric.by == "label") for weights in (y, None))
        return np.concatenate([hits, on, np.broadcast_to(hits[:, :1], hits.shape)], axis=-1)
    ranked = np.sort(2 * level + (y > 0), axis=1)[:, ::-1]
    hits = np.zeros((len(y), labels + 1), np.float32)
    np.cumsum(ranked & 1, axis=1, out=hits[:, 1:])
    sizes = np.arange(labels + 1, dtype=np.float32)
    scores = metric.formula(hits, sizes, hits[:, -1:], np.array(labels))
    all_off = np.bincount(part, scores[:, 0])[:, None, None]
    return all_off + from_level_up(ranked >> 1, np.diff(scores, axis=1))


def _levels(p: Array) -> Array:
    """The position of the highest cut that each value exceeds."""
    clipped = np.clip(p, 1e-7, 1 - 1e-7)
    logit = np.log(clipped / (1 - clipped))
    return np.clip(np.ceil((logit + REACH) / STEP), 0, len(CUTS) - 1).astype(np.int16)


def _peak(curve: Array, rows: int, spread: float) -> float:
    """The curve is jagged, and its very top is luck. Of the cuts within noise of that top, take
    the one where the smoothed curve is highest."""
    width = max(SMOOTHING * spread * rows**-0.2, 0.1)
    reach = int(3 * width)
    kernel = np.exp(-np.square(np.arange(-reach, reach + 1) / width) / 2)
    smooth = np.convolve(np.pad(curve, reach, mode="edge"), kernel / kernel.sum(), mode="valid")
    smooth[curve < curve.max() - NOISE / np.sqrt(rows)] = -np.inf
    best = np.flatnonzero(smooth >= smooth.max() - 1e-12)
    return float(CUTS[best[len(best) // 2]])
