"""Rules: ways to fit a decision, on all rows and without each fold."""

from collections.abc import Callable, Sequence

import numpy as np

from ensemble.decisions.fitted import Cuts, Decision, Exclusive, Grades, Rule, position, sharpen
from ensemble.decisions.global_cut import best_cuts
from ensemble.decisions.thresholds import greedy_cuts
from oof.arrays import Array
from oof.metrics import Counted, Metric

NEARLY_ALWAYS = 0.99


def splits(folds: Array | None) -> list[Array | slice]:
    """All rows, and then the rows outside each fold."""
    return [slice(None), *(folds != fold for fold in ([] if folds is None else np.unique(folds)))]


def fixed(decision: Decision) -> Rule:
    return lambda y, p, folds: [decision] * len(splits(folds))


def global_cut(metric: Metric) -> Rule:
    return lambda y, p, folds: [Cuts(cuts=[cut]) for cut in best_cuts(y, p, metric, folds)]


def per_class(metric: Counted, least_rows: int) -> Rule:
    """A label with fewer positives or negatives than `least_rows` keeps the global cut."""

    def fit(y: Array, p: Array, start: float) -> Cuts:
        positives = y.sum(axis=0)
        free = np.minimum(positives, len(y) - positives) >= least_rows
        return Cuts(cuts=greedy_cuts(y, p, metric, start, free).tolist())

    def rule(y: Array, p: Array, folds: Array | None) -> list[Decision]:
        starts = zip(splits(folds), best_cuts(y, p, metric, folds), strict=True)
        return [fit(y[rows], p[rows], start) for rows, start in starts]

    return rule


def exclusive(groups: list[list[int]], inner: Rule) -> Rule:
    def rule(y: Array, p: Array, folds: Array | None) -> list[Decision]:
        always = [bool(y[:, group].any(axis=1).mean() >= NEARLY_ALWAYS) for group in groups]
        fitted = inner(y, sharpen(p, groups, always), folds)
        return [Exclusive(groups=groups, always=always, then=then) for then in fitted]

    return rule


def matched_grades(y: Array, p: Array, folds: Array | None) -> list[Decision]:
    """Give out each grade as often as it occurs, which is what a kappa rewards."""

    def fit(y: Array, p: Array) -> Grades:
        grades, counts = np.unique(position(y), return_counts=True)
        cuts = np.quantile(position(p), np.cumsum(counts)[:-1] / len(y))
        return Grades(cuts=cuts.tolist(), grades=grades.tolist())

    return [fit(y[rows], p[rows]) for rows in splits(folds)]


def cross_apply(decisions: Sequence[Callable[[Array], Array]], p: Array, folds: Array) -> Array:
    """Decide each fold's rows with the decision that was fitted without them."""
    decided = decisions[0](p)
    for fold, decision in enumerate(decisions[1:]):
        if decision != decisions[0]:
            decided[folds == fold] = decision(p[folds == fold])
    return decided
