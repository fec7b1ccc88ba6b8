from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr
from sklearn import metrics as sk

from ensemble.tasks import TABLE_TASKS
from oof.metrics import Metric, Resampler, RowMean
from oof.targets import Truth
from tests.competition import simulate

f_beta = partial(sk.fbeta_score, zero_division=0)
qwk = partial(sk.cohen_kappa_score, weights="quadratic")
AVERAGED = {
    "macro_f1": partial(f_beta, beta=1, average="macro"),
    "micro_f1": partial(f_beta, beta=1, average="micro"),
    "accuracy": sk.accuracy_score,
}
DISTANCES = {"rmse": sk.root_mean_squared_error, "mae": sk.mean_absolute_error}
REFERENCES = {
    "multilabel": AVERAGED
    | DISTANCES
    | {
        name: partial(f_beta, beta=b, average="samples")
        for name, b in (("f2", 2), ("f1", 1), ("fbeta:0.5", 0.5))
    }
    | {"auc": sk.roc_auc_score, "logloss": lambda y, p: sk.log_loss(y.ravel(), p.ravel())},
    "multiclass": AVERAGED | {"qwk": qwk, "auc": sk.roc_auc_score, "logloss": sk.log_loss},
    "binary": AVERAGED
    | {"f2": partial(f_beta, beta=2), "qwk": qwk, "auc": sk.roc_auc_score, "logloss": sk.log_loss},
    "regression": DISTANCES | {"qwk": qwk, "spearman": lambda y, p: spearmanr(y, p)[0]},
}
CASES = [(task, name) for task, known in REFERENCES.items() for name in known]


def case(task, name, seed, rows=80):
    y, (p, _) = simulate(task, rows, 1 if task == "regression" else 4, seed=seed)
    y, target = y.astype(np.float32), TABLE_TASKS[task].target
    y = np.round(y / 20) if (task, name) == ("regression", "qwk") else y
    metric = TABLE_TASKS[task].goal(name, Truth([], (), y, target)).metric
    if name == "auc":
        p = p.round(1)  # with ties
    if metric.decided and task == "regression":
        return metric, y, np.round(p / 20)
    return metric, y, TABLE_TASKS[task].plain(p) if metric.decided else p


@pytest.mark.parametrize(("task", "name"), CASES)
def test_each_metric_matches_scikit_learn(task, name):
    for seed in range(4):
        metric, y, p = case(task, name, seed)
        classes = task == "multiclass" and metric.decided
        a, b = (side.argmax(axis=1) if classes else side.squeeze() for side in (y, p))
        assert metric(y, p) == pytest.approx(REFERENCES[task][name](a, b), abs=1e-4)


@pytest.mark.parametrize(("task", "name"), CASES)
def test_fast_resampling_matches_scoring_each_resample(task, name):
    metric, y, p = case(task, name, 0, rows=400)
    resampler = Resampler(np.arange(400) // 80, np.arange(400) // 4)
    slow = Metric.resampled(metric, y, p, resampler).values
    fast = metric.resampled(y, p, resampler).values[: len(slow)]
    np.testing.assert_allclose(fast, slow, atol=0.01 if name in ("auc", "qwk") else 1e-5, rtol=1e-5)


@given(st.integers(0, 99))
def test_intervals_are_as_wide_as_the_groups_make_them(seed):
    groups = np.arange(4000) // 16
    y = np.random.default_rng(seed).random((250, 1))[groups]
    mae = TABLE_TASKS["regression"].metrics.plain["mae"]
    by_row, by_group = (mae.resampled(y, 0 * y, Resampler(groups % 5, g)) for g in (None, groups))
    assert by_row.error() == pytest.approx(y.std() / np.sqrt(4000), rel=0.15)
    assert by_group.error() == pytest.approx(y.std() / np.sqrt(250), rel=0.15)


@pytest.mark.parametrize(
    ("function", "decided", "greater"),
    [("log_loss", False, False), ("accuracy_score", True, True), ("hamming_loss", True, False)],
)
def test_a_users_metric_is_probed_for_its_input_and_direction(function, decided, greater):
    metric, y, p = case("multiclass", f"sklearn.metrics:{function}", 0)
    assert (metric.decided, metric.greater) == (decided, greater)
    expected = getattr(sk, function)(y.argmax(axis=1), p.argmax(axis=1) if decided else p)
    assert metric(y, p) == pytest.approx(expected)


def test_intervals_on_a_dozen_groups_hold_the_truth_about_as_often_as_they_say():
    groups, random = np.arange(60) // 5, np.random.default_rng(0)
    resampler, mean = Resampler(groups % 3, groups), RowMean(lambda y, p: p)
    samples = random.normal(size=(3000, 12))[:, groups]
    intervals = np.array([mean.resampled(s, s, resampler).interval() for s in samples])
    assert 0.925 < (intervals.prod(axis=1) < 0).mean() < 0.97
