from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

from ensemble.commands.checking import check_file
from ensemble.tasks.ordering.decisions import UNSEEN, Ordering, mixed, own_times, pick_best, to_days
from oof.metrics.ordering import SET_SPEARMAN
from oof.models.pairs.model import PairModel
from oof.models.pairs.neighbours import twin_quality
from oof.models.pairs.survey import Survey
from tests.competition import outfold, refusal

seeds = st.integers(0, 10_000)


def random_survey(random, sets=4, kept=1.0, patches=8):
    pairs = np.arange(sets * 5).reshape(sets, 5)[:, list(combinations(range(5), 2))].reshape(-1, 2)
    registered = random.random(len(pairs)) < kept
    count = registered.sum()
    return Survey(
        precedence=random.permutation(sets * 5).reshape(sets, 5),
        groups=np.zeros(sets, int),
        pairs=pairs[registered],
        unregistered=pairs[~registered],
        patches=random.integers(100, 140, size=(count, patches, 2, 9, 9, 3), dtype=np.uint8),
        context=random.standard_normal((count, 2, 13), np.float32),
        points=np.empty(0),
        twins=random.permutation(sets * 5)[:12].reshape(-1, 2),
        quality=random.uniform(0.3, 1, 6),
    )


def random_days(random, sets):
    return random.permuted(np.tile(np.arange(1, 6), (sets, 1)), axis=1)


def test_position_i_holds_the_day_of_image_i():
    assert to_days(np.array([[0.1, 0.7, -2, 5, 0.9]])).tolist() == [[2, 3, 1, 5, 4]]


@given(seeds)
def test_spearman_is_scipys_for_each_set(seed):
    random = np.random.default_rng(seed)
    y, given = random_days(random, 6), random_days(random, 6)
    each = [spearmanr(a, b).statistic for a, b in zip(y, given, strict=True)]
    assert SET_SPEARMAN(y, given) == pytest.approx(np.mean(each))


@given(seeds, st.sampled_from([0, 0.5, 9]))
def test_an_images_time_is_its_mean_strong_vote(seed, alpha):
    survey = random_survey(random := np.random.default_rng(seed))
    votes, expected = random.normal(size=(40, 8)), np.zeros(20)
    for (a, b), own in zip(survey.pairs, votes, strict=True):
        gap = np.mean([vote for vote in own if abs(vote) >= alpha] or [0])
        expected[a] -= gap / 5
        expected[b] += gap / 5
    assert own_times(survey, votes, alpha).ravel() == pytest.approx(expected)


@given(seeds)
def test_missing_pairs_do_not_bias_the_times(seed):
    survey = random_survey(random := np.random.default_rng(seed), kept=0.5)
    days = random_days(random, 4)
    times = own_times(survey, survey.gaps(days)[:, None], 0)
    assert survey.gaps(times) == pytest.approx(survey.gaps(days))


@given(seeds, st.sampled_from([0.3, 3]))
def test_mixing_gives_where_repeated_averaging_settles(seed, beta):
    survey = random_survey(random := np.random.default_rng(seed))
    survey = replace(survey, pairs=survey.pairs[(survey.pairs != survey.twins[0, 0]).all(axis=1)])
    times = random.normal(size=20)
    own, settled = np.where(np.isin(range(20), survey.pairs), 1, UNSEEN), times
    for _ in range(200):
        total, weight = own * times, own.copy()
        for twins, quality in zip(survey.twins, survey.quality, strict=True):
            total[twins] += beta * quality * settled[twins[::-1]]
            weight[twins] += beta * quality
        settled = total / weight
    assert mixed(survey, times.reshape(4, 5), beta).ravel() == pytest.approx(settled, abs=1e-6)


def test_ties_follow_content_and_not_position():
    survey = random_survey(np.random.default_rng(0), sets=200, kept=0, patches=1)
    days = to_days(Ordering(alpha=0, beta=1)(survey, np.empty((0, 1))))
    assert (days == to_days(survey.precedence)).all()
    assert abs(SET_SPEARMAN(np.tile(np.arange(5), (200, 1)), days)) < 0.1


def test_a_folds_ordering_is_picked_without_it():
    y, folds = random_days(np.random.default_rng(0), 5), np.array([0, 0, 0, 1, 1])
    first_is_right = np.where(folds == 0, 1, -1)[:, None, None] * np.stack([y, -y], axis=1)
    assert [pick.position for pick in pick_best(y, first_is_right, folds)] == [0, 1, 0]


def test_only_a_match_that_stands_out_is_a_twin():
    inliers, errors = np.full((3, 3), 100), np.full((3, 3), 12.0)
    errors[0, 1], errors[1, 0], errors[1, 2] = 1, 1, 1.2
    assert np.argwhere(twin_quality(inliers, errors)).tolist() == [[0, 1]]
    inliers[0, 1] = 15
    assert not twin_quality(inliers, errors).any()


@pytest.mark.parametrize("learner", ["xgboost", "lightgbm", "linear", "mlp"])
def test_each_learner_finds_a_drift_and_flips_its_sign_on_a_swap(learner, tmp_path):
    survey = random_survey(random := np.random.default_rng(0), sets=12)
    days = random_days(random, 12)
    survey.patches[..., 3:6, 3:6, 1] += (
        4 * days.ravel()[survey.pairs].astype(np.uint8)[:, None, :, None, None]
    )
    brief = {"linear": {}, "mlp": {"max_steps": 60}}.get(learner, {"n_estimators": 15})
    model = PairModel(pairs=learner, context=True, settings=brief)
    model.learner().save(model.fit_pairs(survey, days, np.arange(90)), tmp_path)
    fitted, pairs = model.learner().load(tmp_path), np.arange(len(survey.pairs))
    votes = model.votes(fitted, survey, pairs)
    assert np.corrcoef(votes[90:].mean(axis=1), survey.gaps(days)[90:])[0, 1] > 0.8
    swapped = replace(survey, patches=survey.patches[:, :, ::-1], context=survey.context[:, ::-1])
    assert (model.votes(fitted, swapped, pairs) == -votes).all()


@pytest.mark.parametrize("context", [True, False])
def test_context_is_seen_only_on_request(context):
    survey = random_survey(random := np.random.default_rng(1), sets=20)
    days = random_days(random, 20)
    survey.context[:, :, 0] = np.outer(survey.gaps(days), [1, -1])
    model = PairModel(pairs="linear", context=context)
    fitted, rest = model.fit_pairs(survey, days, np.arange(99)), np.arange(99, len(survey.pairs))
    found = np.corrcoef(model.votes(fitted, survey, rest).mean(axis=1), survey.gaps(days)[99:])[
        0, 1
    ]
    assert found > 0.9 if context else abs(found) < 0.3


def test_files_are_scored_and_checked_with_no_recipe(tmp_path):
    def file(name, *cells):
        rows = "".join(f"{row},{cell}\n" for row, cell in enumerate(cells))
        (tmp_path / name).write_text(f"setId,day\n{rows}")
        return tmp_path / name

    truth = file("truth.csv", "2 3 4 5 1", "1 2 3 4 5", "5 4 3 2 1")
    inverse = file("inverse.csv", "5 1 2 3 4", "1 2 3 4 5", "5 4 3 2 1")
    options = ("--truth", truth, "--metric", "spearman")
    assert outfold("score", truth, *options).stdout.split()[-1] == "1.000000"
    assert outfold("score", inverse, *options).stdout.split()[-1] == "0.500000"
    assert "fine" in outfold("check", inverse, "--sample", truth).stdout
    bad = file("bad.csv", "1 2 3 4 5", "1 2 2 4 5", "1 2 3 4 5")
    assert "line 3, column 'day': '1 2 2 4 5' is not the days" in refusal("score", bad, *options)
    assert "has 3 days" in refusal("score", file("short.csv", *["1 2 3"] * 3), *options)
    assert "(1), first '1 2 2 4 5' on line 3" in check_file(bad, truth)[0]
