"""Rules: ways to fit a decision, on all rows and without each fold. Here are those for tags."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from ensemble.decisions.fitted import Decision, Exclusive, OnColumns, Rule, Thresholds, sharpen
from ensemble.decisions.global_threshold import best_thresholds
from ensemble.decisions.search import along_each, common_labels, coordinate_search
from ensemble.decisions.thresholds import greedy_thresholds
from oof.arrays import Array
from oof.metrics import Counted, Metric
from oof.metrics.base import rows_of
from oof.targets import TARGETS

NEARLY_ALWAYS = 0.99
D = TypeVar("D")


def splits(folds: Array | None) -> list[Array | slice]:
    """All rows, and then the rows outside each fold."""
    return [slice(None), *(folds != fold for fold in ([] if folds is None else np.unique(folds)))]


def on_each_split(fit: Callable[[Array, Array, Array | None], D]) -> Callable[..., list[D]]:
    """A rule from `fit(y, p, weights)`, which is not shown the rows that weigh nothing."""

    def rule(y: Array, p: Array, folds: Array | None, weights: Array | None = None) -> list[D]:
        parts = splits(folds)
        if weights is not None and not (counted := weights.sum(axis=1) > 0).all():
            parts = [np.arange(len(y))[rows][counted[rows]] for rows in parts]
        return [fit(y[rows], p[rows], rows_of(weights, rows)) for rows in parts]

    return rule


def cross_apply(decisions: Sequence[Any], p: Array, folds: Array, decided: bool = True) -> Array:
    """Decide each fold's rows with the decision that was fitted without them. Where the metric
    scores probabilities or values, and so is not `decided`, they are only adjusted."""

    def apply(decision: Any, values: Array) -> Array:
        return decision(values) if decided else decision.adjust(values)

    held_out = apply(decisions[0], p)
    for fold, decision in enumerate(decisions[1:]):
        if decision != decisions[0]:
            held_out = held_out.copy() if held_out is p else held_out
            held_out[folds == fold] = apply(decision, p[folds == fold])
    return held_out


def fixed(decision: Decision) -> Rule:
    return lambda y, p, folds, weights=None: [decision] * len(splits(folds))


def global_threshold(metric: Metric) -> Rule:
    def rule(
        y: Array, p: Array, folds: Array | None, weights: Array | None = None
    ) -> list[Decision]:
        return [
            Thresholds(cuts=[threshold])
            for threshold in best_thresholds(y, p, metric, folds, weights)
        ]

    return rule


def per_class(metric: Metric, least_rows: int) -> Rule:
    """A label with fewer positives or negatives than `least_rows` keeps the global threshold."""
    tags = TARGETS["multilabel"]

    def fit(y: Array, p: Array, weights: Array | None, start: float) -> Thresholds:
        true = metric.hard(y)
        if isinstance(metric, Counted):
            positives, known = true.sum(axis=0), len(y) if weights is None else (weights > 0).sum(0)
            free = np.minimum(positives, known - positives) >= least_rows
            return Thresholds(cuts=greedy_thresholds(y, p, metric, start, free, weights).tolist())
        along = along_each(lambda logits: metric.merit(y, p > tags.activate(logits), weights))
        logits = tags.link(np.full(y.shape[1], start))
        logits = coordinate_search(along, logits, (2, 0.7), common_labels(true, least_rows))
        return Thresholds(cuts=tags.activate(logits).tolist())

    def rule(
        y: Array, p: Array, folds: Array | None, weights: Array | None = None
    ) -> list[Decision]:
        starts = zip(splits(folds), best_thresholds(y, p, metric, folds, weights), strict=True)
        return [fit(y[rows], p[rows], rows_of(weights, rows), start) for rows, start in starts]

    return rule


def exclusive(groups: list[list[int]], inner: Rule) -> Rule:
    def rule(
        y: Array, p: Array, folds: Array | None, weights: Array | None = None
    ) -> list[Decision]:
        always = [bool(y[:, group].any(axis=1).mean() >= NEARLY_ALWAYS) for group in groups]
        fitted = inner(y, sharpen(p, groups, always), folds, weights)
        return [Exclusive(groups=groups, always=always, then=then) for then in fitted]

    return rule


def on_columns(columns: list[int], inner: Rule) -> Rule:
    def rule(
        y: Array, p: Array, folds: Array | None, weights: Array | None = None
    ) -> list[Decision]:
        weights = None if weights is None else weights[:, columns]
        fitted = inner(y[:, columns], p[:, columns], folds, weights)
        return [OnColumns(columns=columns, then=then) for then in fitted]

    return rule
