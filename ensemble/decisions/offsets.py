"""Rules that give each class an offset, for metrics in which some classes count for more."""

from collections.abc import Callable

import numpy as np

from ensemble.decisions.fitted import Decision, Offsets, Rule
from ensemble.decisions.rules import on_each_split
from ensemble.decisions.search import along_each, common_labels, coordinate_search, smooth_peak
from oof.arrays import Array
from oof.metrics import Metric
from oof.metrics.base import ratio
from oof.metrics.losses import as_classes
from oof.targets import TARGETS

CLASSES = TARGETS["multiclass"]
EXPONENTS = np.linspace(-0.5, 1, 13)  # of the class shares, by which probabilities are divided
TRUST = 0.5  # the share of a searched move that is taken, since much of it is noise
PRIOR_ROWS = 1  # a fitted offset is held to its start as firmly as by this many rows


def class_shares(metric: Metric) -> Rule:
    """Divide by each class's share, which is best for calibrated probabilities where every class
    counts alike. For other metrics, divide by the power of the share that scores best."""

    def fit(y: Array, p: Array, weights: Array | None) -> Decision:
        if metric.balanced:
            return _offsets(_rarity(metric, y, p, weights), p)
        return _offsets(_best_tilt(metric, y, p, weights), p)

    return on_each_split(fit)


def calibrated(metric: Metric) -> Rule:
    """The offsets and the power with the least log loss, when rows weigh as in the metric."""

    def fit(y: Array, p: Array, weights: Array | None) -> Decision:
        from scipy.optimize import minimize

        true, logits = as_classes(y), CLASSES.link(as_classes(p))
        rows, start = metric.class_row_weights(y, weights), np.zeros(true.shape[1])
        if metric.balanced:
            rows, start = metric.row_weights(y, weights), _rarity(metric, y, p, weights)
            rows = rows * (true @ ratio(np.array(metric.label_weights or 1.0), rows @ true))
        rows = (rows * rows.sum() / np.square(rows).sum()).astype(np.float32)  # as effective rows
        wanted = true * rows[:, None]
        scale = 1 / np.sqrt(np.append(wanted.sum(axis=0), rows.sum()) + PRIOR_ROWS)

        def loss(moves: Array) -> tuple[float, Array]:
            moves = moves * scale
            offsets = (start + moves[:-1]).astype(np.float32)
            adjusted = CLASSES.activate(float(np.exp(moves[-1])) * logits + offsets)
            errors = adjusted * rows[:, None] - wanted
            slopes = np.append(errors.sum(axis=0), np.exp(moves[-1]) * np.vdot(errors, logits))
            total = -(wanted * np.log(adjusted + 1e-30)).sum(dtype=float)
            return total + PRIOR_ROWS * moves @ moves / 2, (slopes + PRIOR_ROWS * moves) * scale

        limits = {"maxiter": 40, "gtol": 0.01}
        moves = scale * minimize(loss, 0 * scale, jac=True, method="L-BFGS-B", options=limits).x
        return _offsets(start + moves[:-1], p, float(np.exp(moves[-1])))

    return on_each_split(fit)


def searched_offsets(metric: Metric) -> Rule:
    """For a metric of one class a row: from `class_shares`, move each offset to its best."""

    def fit(y: Array, p: Array, weights: Array | None) -> Decision:
        logits, merit = CLASSES.link(p), metric.class_merit(y, weights)

        def along(offsets: Array, at: int) -> Callable[[float], float]:
            others = logits + offsets.astype(np.float32)
            others[:, at] = -np.inf
            rival = others.argmax(axis=1)
            needed = others[np.arange(len(p)), rival] - logits[:, at]
            return lambda offset: merit(np.where(offset > needed, at, rival))

        start, free = _best_tilt(metric, y, p, weights), common_labels(metric.hard(y))
        found = coordinate_search(along, start, (1.2, 0.6), free)
        return _offsets(start + TRUST * (found - start), p)

    return on_each_split(fit)


def searched_probabilities(metric: Metric) -> Rule:
    """For a metric of probabilities: the power and the offsets that it scores best."""

    def fit(y: Array, p: Array, weights: Array | None) -> Decision:
        def decision(point: Array) -> Offsets:
            power = float(np.exp(point[-1]))
            return Offsets(offsets=point[:-1].tolist(), power=power, one_hot=metric.one_hot)

        along = along_each(lambda point: metric.merit(y, decision(point).adjust(p), weights))
        free = [*common_labels(metric.hard(y)), y.shape[1]]
        return decision(coordinate_search(along, np.zeros(y.shape[1] + 1), (2, 0.6), free))

    return on_each_split(fit)


def _rarity(metric: Metric, y: Array, p: Array, weights: Array | None) -> Array:
    """Less the log of each class's share. The shares are of the predictions and not of the truth,
    so that a model that was trained with class weights is not corrected twice over."""
    rows = metric.row_weights(y, weights)
    sizes = rows @ as_classes(p) / rows.mean() + PRIOR_ROWS
    return np.log(np.maximum(metric.label_weights or 1.0, 1e-6) * sizes.mean() / sizes)


def _best_tilt(metric: Metric, y: Array, p: Array, weights: Array | None) -> Array:
    rarity, merit = _rarity(metric, y, p, weights), metric.class_merit(y, weights)
    tilts = (EXPONENTS[:, None] * rarity).astype(np.float32)
    return tilts[smooth_peak([merit((p * np.exp(tilt)).argmax(axis=1)) for tilt in tilts])]


def _offsets(by_class: Array, p: Array, power: float = 1) -> Offsets:
    """A binary target's one column gets the difference of its two classes' offsets."""
    if p.shape[1] == 1:
        return Offsets(offsets=np.diff(by_class).tolist(), power=power, one_hot=False)
    return Offsets(offsets=by_class.tolist(), power=power)
