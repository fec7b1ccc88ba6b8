from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ensemble
from ensemble.decisions import rules
from ensemble.decisions.expected_f import best_sets, expected_scores
from ensemble.decisions.global_cut import CUTS, NOISE, best_cuts, sums_at_cuts
from ensemble.tasks import TABLE_TASKS
from oof.targets import Truth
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
    sums = sums_at_cuts(y, p, metric, folds)
    for fold, cut in enumerate(best_cuts(y, p, metric, 1 - folds)[1:]):
        truth, values = y[folds == fold], p[folds == fold]
        slow = [metric(truth, values > each) for each in CUTS]
        np.testing.assert_allclose(
            metric.combine(sums[fold], np.full(len(CUTS), 30)), slow, atol=1e-6
        )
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


def test_under_auto_a_rare_label_keeps_the_global_cut():
    metric, y, p = case("f2", 0, rows=400, decimals=4)
    y[8:, 0] = 0
    auto, named = (
        TASK.rules(metric, auto)["per_class"](y, p, None)[0].cuts for auto in (True, False)
    )
    assert auto[0] == best_cuts(y, p, metric, None)[0] != named[0]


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
