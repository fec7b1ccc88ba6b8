from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter
from scipy.special import softmax

import ensemble
from ensemble.decisions import rules
from ensemble.decisions.expected_f import best_sets, expected_scores
from ensemble.decisions.fitted import Decision
from ensemble.decisions.global_threshold import (
    NOISE,
    THRESHOLDS,
    best_thresholds,
    sums_at_thresholds,
)
from ensemble.decisions.thresholds import greedy_thresholds
from ensemble.tasks import TABLE_TASKS
from oof.metrics import Resampler
from oof.targets import TARGETS, Truth
from tests.competition import simulate

TASK = TABLE_TASKS["multilabel"]
seeds, names = (
    st.integers(0, 9999),
    st.sampled_from(["f2", "f1", "macro_f1", "micro_f1", "accuracy"]),
)


def case(name, seed, rows=30, decimals=1):
    y, (p, _) = simulate(rows=rows, labels=3, seed=seed)
    y = y.astype(np.float32)
    return TASK.goal(name, Truth([], (), y, TASK.target)).metric, y, p.round(decimals)


@given(names, seeds, st.sampled_from([np.float32, np.float64]))
def test_no_single_cut_can_be_moved_to_advantage(name, seed, dtype):
    metric, y, p = case(name, seed)
    p = p.astype(dtype)
    cuts = ensemble.search_thresholds(y, p, name)
    for label, cut in product(range(3), np.arange(-0.05, 1.1, 0.1)):
        assert (
            metric(y, p > np.where(np.arange(3) == label, cut, cuts)) <= metric(y, p > cuts) + 1e-8
        )


@given(seeds)
def test_the_search_never_scores_below_the_forum_search(seed):
    metric, y, p = case("f2", seed, decimals=4)
    forum = np.full(3, 0.2)
    for label in range(3):
        trials = [np.where(np.arange(3) == label, step / 100, forum) for step in range(100)]
        forum = max(trials, key=lambda cuts: round(metric(y, p > cuts), 9))
    assert metric(y, p > ensemble.search_thresholds(y, p)) >= metric(y, p > forum) - 1e-8


@pytest.mark.parametrize("name", ["f2", "macro_f1", "micro_f1", "accuracy"])
def test_the_one_pass_curve_matches_scoring_at_each_cut(name):
    metric, y, p = case(name, 0, rows=60, decimals=9)
    folds = np.arange(60) % 2
    sums = sums_at_thresholds(y, p, metric, folds)
    for fold, cut in enumerate(best_thresholds(y, p, metric, 1 - folds)[1:]):
        truth, values = y[folds == fold], p[folds == fold]
        slow = [metric(truth, values > each) for each in THRESHOLDS]
        np.testing.assert_allclose(metric.combine(sums[fold]), slow, atol=1e-6)
        assert metric(truth, values > cut) >= max(slow) - NOISE / np.sqrt(30)


@given(seeds, st.integers(1, 6), st.sampled_from([0.5, 1, 2]))
def test_expected_f_matches_brute_force(seed, labels, beta):
    p = np.random.default_rng(seed).random((4, labels)) ** 2
    sets = np.array(list(product([0, 1], repeat=labels)))
    sizes = sets.sum(axis=1)
    scores = (1 + beta**2) * (sets @ sets.T) / np.maximum(beta**2 * sizes[:, None] + sizes, 1e-9)
    for row, on in zip(p, best_sets(p, beta), strict=True):
        expected = np.where(sets, row, 1 - row).prod(axis=1) @ scores
        assert expected[(sets == on).all(axis=1)][0] == pytest.approx(expected.max())


def test_expected_f_on_many_labels_is_as_good_as_the_exact_sum():
    p = np.random.default_rng(0).random((50, 120)) ** 30
    exact = expected_scores(-np.sort(-p).T, np.zeros(50), 2)
    got = exact[best_sets(p, 2).sum(axis=1) - 1, np.arange(50)]
    np.testing.assert_allclose(got, exact.max(axis=0), atol=1e-3)


@pytest.mark.parametrize("rule", ["global", "per_class"])
def test_a_folds_labels_do_not_reach_its_own_decisions(rule):
    metric, y, p = case("f2", 0, rows=200, decimals=4)
    folds, fit = np.arange(200) % 4, TASK.rules(metric, auto=False)[rule]
    changed = np.where(folds[:, None] == 0, 1 - y, y)
    before, after = (rules.cross_apply(fit(t, p, folds), p, folds) for t in (y, changed))
    assert (before == after)[folds == 0].all()
    assert (before != after).any()


def test_under_auto_a_rare_label_keeps_the_global_threshold():
    metric, y, p = case("f2", 0, rows=400, decimals=4)
    y[8:, 0] = 0
    auto, named = (
        TASK.rules(metric, auto)["per_class"](y, p, None)[0].cuts for auto in (True, False)
    )
    assert auto[0] == best_thresholds(y, p, metric, None)[0] != named[0]


def test_auto_finds_per_class_cuts_where_they_are_real():
    y, (p, _) = simulate(rows=3000)
    auto, single = (
        ensemble.Stacker(metric="f2", learners=[], choose="mean", rule=rule)
        .fit({"a": p ** [0.1, 1, 5, 10]}, y)
        .board_.chosen
        for rule in ("auto", "global")
    )
    assert auto.rule == "per_class"
    assert auto.score > single.score + 0.01


def test_exclusive_labels_are_never_submitted_together(competition):
    both = lambda tags: (tags.str.contains("cloud") & tags.str.contains("road")).sum()  # noqa: E731
    assert both(competition.submit().tags)
    competition.recipe["decide"] = {"exclusive": ["cloud", "road"]}
    assert not both(competition.submit().tags)


@given(names, seeds)
def test_under_weights_no_single_cut_can_be_moved_to_advantage(name, seed):
    metric, y, p = case(name, seed)
    weights = uneven_weights(y, seed)
    cuts = greedy_thresholds(y, p, metric, weights=weights)
    for label, cut in product(range(3), np.arange(-0.05, 1.1, 0.1)):
        moved = np.where(np.arange(3) == label, cut, cuts)
        assert metric(y, p > moved, weights) <= metric(y, p > cuts, weights) + 1e-6


@pytest.mark.parametrize("name", ["f2", "macro_f1", "micro_f1", "accuracy", "mcc"])
def test_under_weights_the_one_pass_curve_matches_scoring_at_each_cut(name):
    metric, y, p = case(name, 0, rows=60, decimals=9)
    weights = uneven_weights(y, 0)
    sums = sums_at_thresholds(y, p, metric, np.zeros(60, np.intp), weights)[0]
    slow = [metric(y, p > cut, weights) for cut in THRESHOLDS[::20]]
    np.testing.assert_allclose(metric.combine(sums[::20]), slow, atol=1e-5)


def uneven_weights(y, seed):
    """Row weights, with some cells unknown."""
    random = np.random.default_rng(seed)
    return (random.integers(1, 4, (len(y), 1)) * (random.random(y.shape) < 0.8)).astype(np.float32)


def calibrated_classes(rows=4000):
    """Four classes, the last of them rare, and their true probabilities."""
    random = np.random.default_rng(0)
    p = softmax(1.5 * random.normal(size=(rows, 4)) + [2, 0.5, 0, -1.5], axis=1)
    y = np.arange(4) == (p.cumsum(axis=1) < random.random((rows, 1))).sum(axis=1)[:, None]
    return Truth([], tuple("abcd"), y.astype("f"), TARGETS["multiclass"]), p.astype("f")


def skewed_values(rows=4000):
    """Values whose median is well below their mean, and that mean."""
    random = np.random.default_rng(0)
    mean = np.exp(3 + random.normal(size=(rows, 1)))
    y = mean * random.exponential(size=mean.shape)
    return Truth([], ("a",), y.astype("f"), TARGETS["regression"]), mean.astype("f")


def shrunken_grades(rows=4000):
    random = np.random.default_rng(0)
    signal = random.normal(size=(rows, 1))
    y = np.clip(np.round(2 + 0.6 * signal + random.normal(size=signal.shape)), 0, 4)
    return Truth([], ("a",), y.astype("f"), TARGETS["regression"]), (2 + signal / 2).astype("f")


def weighted_classes():
    truth, p = calibrated_classes()
    return replace(truth, label_weights=np.array([1, 1, 6, 1], "f")), p


def tags_on_other_scales():
    y, (p, _) = simulate(rows=1500)
    return Truth([], tuple("abcd"), y.astype("f"), TASK.target), (p ** [0.2, 1, 4, 8]).astype("f")


def costly_misses(y_true, y_pred):
    return np.where(y_true == y_pred, 0, np.where(y_true == 2, 8, 1)).mean()


def weighted_brier(y_true, y_pred):
    errors = np.square(y_pred - np.eye(4)[y_true]).sum(axis=1)
    return np.average(errors, weights=np.where(y_true == 2, 6, 1))


def pinball(y_true, y_pred):
    return np.maximum(0.9 * (y_true - y_pred), 0.1 * (y_pred - y_true)).mean()


def jaccard(y_true, y_pred):
    return (y_true * y_pred).sum() / np.maximum(y_true, y_pred).sum()


DECISIONS = [
    (calibrated_classes, "balanced_accuracy", "class_shares"),
    (calibrated_classes, "balanced_accuracy", "calibrated"),
    (calibrated_classes, "balanced_logloss", "class_shares"),
    (calibrated_classes, "balanced_logloss", "calibrated"),
    (calibrated_classes, "macro_f1", "offsets"),
    (calibrated_classes, "map:3", "top_k"),
    (calibrated_classes, costly_misses, "offsets"),
    (calibrated_classes, weighted_brier, "offsets"),
    (weighted_classes, "logloss", "calibrated"),
    (weighted_classes, "accuracy", "calibrated"),
    (tags_on_other_scales, jaccard, "per_class"),
    (shrunken_grades, "qwk", "grades"),
    (shrunken_grades, "qwk", "searched_cuts"),
    (skewed_values, "mae", "median"),
    (skewed_values, "rmsle", "logs"),
    (skewed_values, pinball, "searched_line"),
]


@pytest.mark.parametrize(("data", "name", "rule"), DECISIONS)
def test_each_decision_beats_the_plain_one_on_rows_that_it_never_saw(data, name, rule):
    truth, p = data()
    task, y, weights = TABLE_TASKS[truth.target.name], truth.y, truth.cell_weights
    goal, folds = task.goal(name, truth), np.arange(len(y)) % 2
    metric, fit = goal.metric, goal.rules()[rule]
    decisions = fit(y, p, folds, weights)
    plain = p.round() if name == "qwk" else task.plain(p) if metric.decided else p
    held_out = rules.cross_apply(decisions, p, folds, metric.decided)
    after, before = (metric.resampled(y, q, Resampler(folds), weights) for q in (held_out, plain))
    assert after.gain(before).score() > 2 * after.gain(before).error()

    changed = np.where(folds[:, None] == 0, y[::-1], y)
    assert fit(changed, p, folds, weights)[1] == decisions[1]
    assert TypeAdapter(Decision).validate_json(decisions[0].model_dump_json()) == decisions[0]


def test_the_fitted_decisions_are_those_that_theory_gives():
    truth, p = weighted_classes()
    fit = TABLE_TASKS["multiclass"].goal("logloss", truth).rules()["calibrated"]
    (decision,) = fit(truth.y, p, None, truth.cell_weights)
    best = p * truth.label_weights / (p @ truth.label_weights)[:, None]
    np.testing.assert_allclose(decision.adjust(p), best, atol=0.06)

    truth, mean = skewed_values()
    (line,) = TABLE_TASKS["regression"].goal("mae", truth).rules()["median"](truth.y, mean, None)
    assert line.slopes[0] == pytest.approx(np.log(2), abs=0.05)


def hand_written_f2(y_true, y_pred):
    hits = (y_true * y_pred).sum(axis=1)
    return np.mean(5 * hits / (4 * y_true.sum(axis=1) + y_pred.sum(axis=1) + 1e-12))


def hand_written_map(y_true, y_pred):
    hits = np.argsort(-y_pred, axis=1)[:, :3] == y_true[:, None]
    return (hits / [1, 2, 3]).sum(axis=1).mean()


@pytest.mark.parametrize(
    ("data", "function", "name"),
    [
        (tags_on_other_scales, hand_written_f2, "f2"),
        (calibrated_classes, hand_written_map, "map:3"),
    ],
)
def test_a_hand_written_metric_gets_the_decisions_of_the_built_in_one(data, function, name):
    truth, p = data()
    own, built_in = (
        TABLE_TASKS[truth.target.name].goal(m, truth).rules() for m in (function, name)
    )
    assert {n: fit(truth.y, p, None) for n, fit in own.items()} == {
        n: fit(truth.y, p, None) for n, fit in built_in.items()
    }
