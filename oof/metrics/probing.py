"""Finding out by trial how a user's metric is called, and what it rewards."""

import inspect
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from oof.arrays import Array
from oof.errors import OutfoldError
from oof.metrics.base import Metric
from oof.metrics.classes import MapAtK, top_places
from oof.metrics.custom import Custom, Hardened, Scorer
from oof.targets import Truth

TRIAL_ROWS = 4000  # a smaller truth is repeated, so that chance does not settle a trial
TRIAL_THRESHOLDS = (0.5, 0.3, 0.15, 0.05)
SEPARATION = 1.5  # of the trial predictions' two sides, in standard deviations


def probe(function: Any, truth: Truth, built_in: Sequence[Metric]) -> Metric:
    """What the function takes, which way is better, and whether it is one of the `built_in`
    metrics, which also show the kind of columns and their weights."""
    if not callable(function):
        raise OutfoldError(f"a metric is a name, a scorer or a function, not {function!r}")
    target, like = truth.target, built_in[0]
    stated = getattr(function, "needs_decisions", None)
    if hasattr(function, "_score_func"):
        function = Scorer(function)
        stated = function.needs_decisions if target.probabilistic else None
    plain = Custom(
        function,
        weights_name=_weights_name(function, truth, like),
        one_hot=like.one_hot,
        label_weights=like.label_weights,
    )
    rows = np.resize(np.random.default_rng(0).permutation(len(truth.y)), TRIAL_ROWS)
    rows = np.r_[rows, truth.y.argmax(axis=0), truth.y.argmin(axis=0)[:1]]  # every label occurs
    y, weights = truth.y[rows], truth.cell_weights
    weights = None if weights is None else weights[rows]
    metric = _working(plain, y, weights, truth, stated)
    trials = _trial_predictions(metric, y, truth)
    if not (metric.decided and target.probabilistic):
        if known := _recognised(metric, built_in, y, trials, weights):
            return known
        if not target.probabilistic:
            return _with_rank_test(metric, y, trials[0], weights)

    decisions = [metric.hard(p) for p in trials]
    if not metric.one_hot:
        decisions = [trials[0] > threshold for threshold in TRIAL_THRESHOLDS]
    if not metric.decided:
        # A hand-written F2 runs on probabilities too, but yes or no scores at least as well.
        merit, tried = (
            metric.merit(y, trials[0], weights),
            decisions[: 1 if metric.one_hot else None],
        )
        if stated is False or all(metric.merit(y, d, weights) < merit - 1e-9 for d in tried):
            return _with_rank_test(metric, y, trials[0], weights)
        metric = replace(metric, decided=True, takes_probabilities=True)
    decisions.append(np.roll(decisions[0], 1, axis=0))
    return _recognised(metric, built_in, y, decisions, weights) or metric


def _with_rank_test(metric: Custom, y: Array, p: Array, weights: Array | None) -> Custom:
    if metric.decided or metric.one_hot:
        return metric
    cubed = metric(y, p.astype(float) ** 3, weights)
    return replace(metric, rank_based=math.isclose(cubed, metric(y, p, weights)))


def _recognised(
    metric: Custom, built_in: Sequence[Metric], y: Array, trials: list[Array], weights: Array | None
) -> Metric | None:
    """The metric with its built-in twin, if any. A MAP@K becomes the one that scores lists."""
    merits = [metric.merit(y, trial, weights) for trial in trials]

    def agrees(other: Metric, shown: Iterable[Array]) -> bool:
        pairs = zip(merits, shown, strict=True)
        return all(math.isclose(m, other.merit(y, p, weights), rel_tol=1e-5) for m, p in pairs)

    for other in built_in:
        if isinstance(other, MapAtK):
            if not metric.decided and agrees(other, (top_places(p, other.k) for p in trials)):
                return other
        elif other.decided == metric.decided and agrees(other, trials):
            return replace(metric, twin=other, rank_based=other.rank_based, balanced=other.balanced)
    return None


def _working(
    plain: Custom, y: Array, weights: Array | None, truth: Truth, stated: bool | None
) -> Custom:
    """The first way of calling the function in which it tells right from shuffled predictions."""
    target, functions = truth.target, [plain.function]
    if target.probabilistic:
        functions.append(Hardened(plain.function, plain.one_hot))
    ways = [(False, False), *[(True, True)] * plain.one_hot, (True, False)]
    problems = []
    for decided, class_numbers in (way for way in ways if stated in (None, way[0])):
        right = y
        if target.probabilistic:
            right = plain.hard(y) if decided else target.normalise(0.1 + 0.8 * y)
        elif not decided and np.array_equal(y, y.round()):
            right = y + np.float32(0.01)  # so that a metric of whole grades refuses it
        trials = (right, np.random.default_rng(0).permutation(right))
        for function in functions:
            metric = replace(plain, function=function, decided=decided, class_numbers=class_numbers)
            try:
                good, bad = (metric.strict(y, trial, weights) for trial in trials)
            except Exception as error:  # the user's code may raise anything
                problems.append(repr(error))
                continue
            if abs(good - bad) > 0:
                greater = getattr(plain.function, "greater_is_better", good > bad)
                return replace(metric, greater=greater)
            problems.append(f"it gives {good} for right predictions and {bad} for shuffled ones")
    raise OutfoldError(f"the metric fails as function(y_true, y_pred): {problems[-1]}")


def _trial_predictions(metric: Custom, y: Array, truth: Truth) -> list[Array]:
    """Two tables that know part of the truth. Probabilities are calibrated."""
    target, random = truth.target, np.random.default_rng(0)
    if not target.probabilistic:
        return [np.where(random.random(y.shape) < 0.5, y, random.permutation(y)) for _ in range(2)]
    true = metric.hard(y)
    evidence = (SEPARATION * (true - 0.5) + random.standard_normal(y.shape) for _ in range(2))
    prior = target.link(true.mean(axis=0))
    return [target.activate(prior + SEPARATION * each).astype(np.float32) for each in evidence]


def _weights_name(function: Callable[..., float], truth: Truth, like: Metric) -> str | None:
    """The parameter through which the function can honour the truth's weights, if it has any."""
    cells = like.cell_weights(truth.y, truth.cell_weights)
    if cells is None:
        return None
    cells = cells[cells.any(axis=1)][:, cells.any(axis=0)]
    if not np.ptp(cells):
        return None
    by_row = not np.ptp(cells, axis=1).any()
    for name in ("sample_weight", "weights") if by_row else ("weights",):
        parameter = inspect.signature(function).parameters.get(name)
        # The `weights` of scikit-learn's kappa is something else.
        if parameter and (
            name != "weights" or "sklearn" not in getattr(function, "__module__", "")
        ):
            return name
    wanted = "`sample_weight`, a weight per row" if by_row else "`weights`, a weight per cell"
    raise OutfoldError(
        f"the metric would ignore the weights or unknown cells; give it a parameter {wanted}, "
        "or use a built-in metric"
    )
