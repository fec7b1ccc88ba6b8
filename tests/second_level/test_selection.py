"""The mix's weights, the comparison within folds, and the intervals."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import norm, rankdata
from sklearn.metrics import roc_auc_score

from ensemble import Stacker
from ensemble.selection.mixing import win_shares
from ensemble.selection.unseen import one_mistake
from ensemble.selection.within_folds import reordered
from ensemble.tasks.tables import TABLE_TASKS
from oof.metrics import Resampler, RowMean
from oof.targets import TARGETS, Truth

FOLDS = np.arange(300) % 3


def scores(*rows):
    mean, resampler = RowMean(lambda y, p: p, greater=True), Resampler(FOLDS)
    return [mean.resampled(each[:, None], each[:, None], resampler) for each in rows]


def noise(seed):
    values = np.random.default_rng(seed).normal(size=300)
    return values - values.mean()


def test_equal_candidates_share_the_mix_and_a_poor_one_gets_nothing():
    shares = win_shares(scores(noise(0), noise(1), noise(2) - 1), [], None)
    np.testing.assert_allclose(shares[:2], 0.5, atol=0.05)
    assert shares[2] == 0


def test_a_copy_of_a_simpler_candidate_gets_nothing():
    assert win_shares(scores(5 + noise(0), 5 + noise(0)), [], None).tolist() == [1, 0]


def test_the_loss_settles_a_tie_but_cannot_overrule_the_metric():
    loss = scores(noise(2), noise(3) + 5)
    assert win_shares(scores(noise(0), noise(1)), loss, None).tolist() == [0, 1]
    assert win_shares(scores(noise(0), noise(1) - 0.3), loss, None).tolist() == [1, 0]


def test_a_fold_has_no_say_in_its_own_mix():
    lucky = scores(noise(0) / 10, np.where(FOLDS == 0, 5, -1.0))
    assert win_shares(lucky, [], None).tolist() == [0, 1]
    assert win_shares(lucky, [], 0).tolist() == [1, 0]


@given(st.integers(0, 99), st.sampled_from([2, 5, 1000]), st.sampled_from([2, 1000]))
def test_one_scale_keeps_each_folds_order(seed, reference_levels, levels):
    random = np.random.default_rng(seed)
    reference, p = (random.integers(n, size=(300, 2)) / n for n in (reference_levels, levels))
    made = reordered(reference, p, FOLDS)
    for rows in np.arange(3)[:, None] == FOLDS:
        assert np.array_equal(rankdata(made[rows], axis=0), rankdata(p[rows], axis=0))
    assert np.array_equal(reordered(reference, 3 * reference + FOLDS[:, None], FOLDS), reference)


def test_a_blend_of_one_table_loses_no_auc():
    random = np.random.default_rng(0)
    y = random.random(400) < 0.05
    p = expit(2 * y + random.normal(size=400))
    board = Stacker(metric="auc", learners=[]).fit({"a": p}, y).board_.to_frame()
    assert board.score["blend"] == board.score["a"] == pytest.approx(roc_auc_score(y, p))


def few_positives(random):
    y = (np.arange(300) < 8).astype(np.float32)
    return y, 2.5 * y + random.normal(size=300)


def heavy_tails(random):
    return random.standard_t(4, 300), np.zeros(300)


@pytest.mark.parametrize(
    ("task", "name", "draw", "true"),
    [
        ("binary", "auc", few_positives, norm.cdf(2.5 / 2**0.5)),
        ("regression", "rmse", heavy_tails, 2**0.5),
    ],
)
def test_intervals_hold_the_true_score_in_hard_cases(task, name, draw, true):
    metric, resampler, held, widths = (
        TABLE_TASKS[task].goal(name, Truth([], ("y",), np.eye(2)[:, :1], TARGETS[task])).metric,
        Resampler(FOLDS),
        [],
        [],
    )
    for seed in range(300):
        y, p = (side[:, None] for side in draw(np.random.default_rng(seed)))
        plain, mistake = (
            metric.resampled(y, p, resampler),
            one_mistake(metric, y, None, task == "binary", p),
        )
        low, high = replace(plain, bounds=metric.bounds, one_mistake=mistake).interval()
        held.append(low <= true <= high)
        widths.append((high - low) / true)
    assert np.mean(held) >= 0.92
    assert np.median(widths) < 0.45
