"""The default candidate: the combinations, each weighted by its chance of being the best."""

from collections.abc import Mapping

import numpy as np

from ensemble.decisions.goal import Goal
from ensemble.selection.challenges import CLEAR_LEAD
from ensemble.selection.within_folds import LazyCandidates, on_one_scale
from ensemble.stacking.averages import AVERAGES
from ensemble.stacking.inputs import sample_of
from ensemble.stacking.stack import mixed
from oof.arrays import Array
from oof.metrics import Resampler, Scores
from oof.targets import Truth

LEAST_WEIGHT = 0.05  # less would cost a model in every export, and gain nothing
MOST_CELLS, LEAST_ROWS = 8_000_000, 3000  # a larger job is weighed on a sample of its rows
ROUNDING = 1e-6  # of a score; by so much a candidate must beat each that is listed before it


def cross_fit_mix(
    made: Mapping[str, Array], truth: Truth, folds: Array, groups: Array | None, goal: Goal
) -> tuple[dict[str, float], Array]:
    """The weights from all rows, and each fold's mix by the weights from the other folds."""
    metric, loss = _evidence(made, truth, folds, groups, goal)

    def weights(without: int | None) -> dict[str, float]:
        shares = win_shares(metric, loss, without)
        return {name: float(share) for name, share in zip(made, shares, strict=True) if share}

    oof = np.empty_like(made["mean"])
    for fold in range(folds.max() + 1):
        oof[folds == fold] = mixed(made, weights(fold), folds == fold)
    return weights(None), oof


def win_shares(metric: list[Scores], loss: list[Scores], without: int | None) -> Array:
    """How often each candidate leads a bootstrap draw. A proper loss, if given, has an equal say
    among those that the metric does not rule out."""
    draws = _draws(metric, without)
    behind = draws[draws.mean(axis=1).argmax()] - draws
    ruled_out = behind.mean(axis=1) > CLEAR_LEAD * behind.std(axis=1)
    if loss:
        by_loss = _draws(loss, without)[:, : draws.shape[1]]
        # A metric of few events can tie on most draws, and rule out by rounding alone.
        ruled_out &= behind.std(axis=1) > ROUNDING * np.abs(draws).mean()
        draws = _in_errors(draws) + _in_errors(by_loss)
    draws[ruled_out] = -np.inf
    shares = np.bincount(draws.argmax(axis=0), minlength=len(draws)) / draws.shape[1]
    shares[shares < min(LEAST_WEIGHT, shares.max())] = 0
    return shares / shares.sum()


def describe_mix(weights: Mapping[str, float]) -> str:
    heaviest = sorted(weights, key=weights.__getitem__, reverse=True)
    return " + ".join(f"{weights[name]:.2f} {name}" for name in heaviest)


def _draws(candidates: list[Scores], without: int | None) -> Array:
    """(candidates, draws) of merits, centred on the score without one fold if that is given."""
    merits = np.array([scores.merit(without) for scores in candidates])
    merits = np.nan_to_num(merits) - ROUNDING * np.abs(np.nan_to_num(merits)) * range(len(merits))
    return merits[:, None] + np.array([scores.deviations(without) for scores in candidates])


def _in_errors(draws: Array) -> Array:
    """In units of the typical standard error of a gap to the leader."""
    gaps = draws - draws[draws.mean(axis=1).argmax()]
    errors = gaps.std(axis=1)
    errors = errors[errors > ROUNDING * np.abs(draws).mean()]
    return gaps / (np.median(errors) if len(errors) else np.abs(draws).mean() or 1)


def _evidence(
    made: Mapping[str, Array], truth: Truth, folds: Array, groups: Array | None, goal: Goal
) -> tuple[list[Scores], list[Scores]]:
    """Each candidate's metric and, where the metric is a noisy one of ranks or decisions, loss."""
    rows = sample_of(np.arange(len(folds)), max(MOST_CELLS // truth.y.shape[1], LEAST_ROWS))
    some = slice(None) if len(rows) == len(folds) else rows
    y, folds, metric = truth.y[some], folds[some], goal.metric.built_in
    weights = None if truth.cell_weights is None else truth.cell_weights[some]
    resampler = Resampler(folds, None if groups is None else groups[some])
    scored = sample = LazyCandidates(made, lambda name: made[name][some])
    if metric.rank_based:
        fitted = [name for name in made if name not in AVERAGES]
        scored = on_one_scale(sample, fitted, folds, lambda p: metric.merit(y, p, weights))

    simplest_rule = next(iter(goal.rules().values()))

    def score(p: Array) -> Scores:
        decision = simplest_rule(y, p, None, weights)[0]
        decided = decision(p) if metric.decided else decision.adjust(p)
        return metric.resampled(y, decided, resampler, weights)

    noisy = sample.values() if metric.decided or metric.rank_based else ()
    losses = [goal.loss.resampled(y, p, resampler, weights) for p in noisy]
    return list(map(score, scored.values())), losses
