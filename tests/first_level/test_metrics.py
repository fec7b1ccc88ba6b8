from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy, spearmanr
from sklearn import metrics as sk

from ensemble.tasks import TABLE_TASKS
from oof.errors import OutfoldError
from oof.metrics import Resampler, RowMean
from oof.metrics.classes import MapAtK, top_places
from oof.targets import Truth
from tests.competition import simulate

f_beta = partial(sk.fbeta_score, zero_division=0)
qwk = partial(sk.cohen_kappa_score, weights="quadratic")


def by_column(function):
    def averaged(y, p, sample_weight=None):
        pairs = zip(y.reshape(len(y), -1).T, p.reshape(len(y), -1).T, strict=True)
        return np.mean([function(a, b, sample_weight=sample_weight) for a, b in pairs])

    return averaged


def partial_auc(y, p, sample_weight=None):
    """The area above a true-positive rate of 0.8, by the trapezoid rule on a fine grid."""
    fpr, tpr, _ = sk.roc_curve(y, p, sample_weight=sample_weight)
    grid = (np.arange(20_000) + 0.5) / 20_000
    return np.maximum(np.interp(grid, fpr, tpr) - 0.8, 0).mean()


def map_at_3(y, p, sample_weight=None):
    scores = []
    for true, row in zip(y, p, strict=True):
        hits = true[np.argsort(-row, kind="stable")[:3]]
        precisions = [hits[: at + 1].mean() for at in np.flatnonzero(hits)]
        scores.append(sum(precisions) / max(min(true.sum(), 3), 1))
    return np.average(scores, weights=sample_weight)


def balanced_log_loss(y, p, sample_weight=None):
    y, p = (np.c_[1 - side, side] if side.ndim == 1 else side for side in (y, p))
    weights = y * (1 if sample_weight is None else sample_weight[:, None])
    return np.average(-np.log(p), axis=0, weights=weights).mean()


def kl(y, p, sample_weight=None):
    return np.average(entropy(y, p, axis=1), weights=sample_weight)


AVERAGED = {
    "macro_f1": partial(f_beta, beta=1, average="macro"),
    "micro_f1": partial(f_beta, beta=1, average="micro"),
    "accuracy": sk.accuracy_score,
}
OF_CLASSES = {
    "balanced_accuracy": sk.balanced_accuracy_score,
    "mcc": sk.matthews_corrcoef,
    "qwk": qwk,
    "logloss": sk.log_loss,
    "balanced_logloss": balanced_log_loss,
}
DISTANCES = {"rmse": sk.root_mean_squared_error, "mae": sk.mean_absolute_error}
RANKINGS = {
    "auc": sk.roc_auc_score,
    "average_precision": sk.average_precision_score,
    "pauc:0.8": by_column(partial_auc),
}
REFERENCES = {
    "multilabel": {
        **AVERAGED,
        **DISTANCES,
        **RANKINGS,
        "f2": partial(f_beta, beta=2, average="samples"),
        "f1": partial(f_beta, beta=1, average="samples"),
        "fbeta:0.5": partial(f_beta, beta=0.5, average="samples"),
        "balanced_accuracy": by_column(sk.balanced_accuracy_score),
        "mcc": by_column(sk.matthews_corrcoef),
        "logloss": by_column(sk.log_loss),
        "brier": by_column(sk.brier_score_loss),
        "map:3": map_at_3,
    },
    "multiclass": {
        **AVERAGED,
        **OF_CLASSES,
        **RANKINGS,
        **DISTANCES,
        "map:3": map_at_3,
        "kl": kl,
        "brier": lambda y, p, **weights: 4 * sk.mean_squared_error(y, p, **weights),
    },
    "binary": {
        **AVERAGED,
        **OF_CLASSES,
        **RANKINGS,
        "f2": partial(f_beta, beta=2),
        "brier": sk.brier_score_loss,
    },
    "regression": {
        **DISTANCES,
        "r2": sk.r2_score,
        "rmsle": sk.root_mean_squared_log_error,
        "qwk": qwk,
        "spearman": lambda y, p, sample_weight: spearmanr(
            *(np.repeat(side, sample_weight.astype(int)) for side in (y, p))
        )[0],
    },
}
CASES = [(task, name) for task, known in REFERENCES.items() for name in known]
RANKED = ("auc", "average_precision", "pauc:0.8")


def truth_and_table(task, name, seed=0, rows=80):
    y, (p, _) = simulate(task, rows, 1 if task == "regression" else 4, seed=seed)
    if (task, name) == ("regression", "qwk"):
        y, p = np.round(y / 20), np.round(p / 20)
    labels = tuple("abcd"[: y.shape[1]])
    truth = Truth([], labels, y.astype(np.float32), TABLE_TASKS[task].target)
    return truth, p.round(1) if name in RANKED else p  # with ties


def scored(truth, name, p):
    """The metric, and what it scores of `p`."""
    task = TABLE_TASKS[truth.target.name]
    metric = task.goal(name, truth).metric
    if isinstance(metric, MapAtK):
        return metric, top_places(p, metric.k)
    return metric, task.plain(p) if metric.decided else p


@pytest.mark.parametrize(("task", "name"), CASES)
def test_each_metric_matches_its_reference_with_and_without_row_weights(task, name):
    for seed, weighted in enumerate([False, True, True]):
        truth, p = truth_and_table(task, name, seed)
        rows = np.random.default_rng(seed).integers(1, 2 + 3 * weighted, 80).astype(np.float32)
        truth = replace(truth, weights=rows if weighted else None)
        metric, predicted = scored(truth, name, p)
        sides = [side.squeeze() for side in (truth.y, p if name == "map:3" else predicted)]
        if task == "multiclass" and metric.decided and name != "map:3":
            sides = [side.argmax(axis=1) for side in sides]
        expected = REFERENCES[task][name](*sides, sample_weight=rows)
        assert metric(truth.y, predicted, truth.cell_weights) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("task", "name"), CASES)
def test_fast_resampling_matches_scoring_each_resample(task, name):
    truth, p = truth_and_table(task, name, rows=400)
    truth = replace(truth, weights=np.arange(400, dtype=np.float32) % 3)
    (metric, p), y, weights = scored(truth, name, p), truth.y, truth.cell_weights
    resampler = Resampler(np.arange(400) // 80, np.arange(400) // 4)
    fast = metric.resampled(y, p, resampler, weights).values[:30]
    slow = [metric(y[r], p[r], weights[r]) for r, _ in zip(resampler.samples(), fast, strict=False)]
    if name in (*RANKED, "qwk"):  # right to first order
        assert np.std(fast - slow) < 0.3 * np.std(slow)
    else:
        np.testing.assert_allclose(fast, slow, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize(("task", "name"), CASES)
def test_what_is_predicted_for_an_unknown_cell_never_counts(task, name):
    truth, p = truth_and_table(task, name)
    by_cell = task == "multilabel" and name != "map:3"
    known = np.random.default_rng(0).random(p.shape if by_cell else (80, 1)) < 0.7
    known = np.broadcast_to(known, p.shape)
    truth = replace(truth, y=truth.y * known, known=known)
    (metric, a), (_, b) = (scored(truth, name, q) for q in (p, np.where(known, p, p[::-1])))
    assert metric(truth.y, a, truth.cell_weights) == pytest.approx(
        metric(truth.y, b, truth.cell_weights)
    )


@pytest.mark.parametrize("name", [name for name in REFERENCES["multilabel"] if name != "map:3"])
def test_a_label_of_weight_two_counts_as_two_labels(name):
    truth, p = truth_and_table("multilabel", name)
    weighted = replace(truth, label_weights=np.array([2, 1, 1, 0], np.float32))
    doubled = replace(truth, y=truth.y[:, [0, 0, 1, 2]])
    (metric, a), (plain, b) = scored(weighted, name, p), scored(doubled, name, p[:, [0, 0, 1, 2]])
    assert metric(weighted.y, a, weighted.cell_weights) == pytest.approx(plain(doubled.y, b))


@pytest.mark.parametrize("name", ["logloss", "accuracy", "mcc", "qwk", "map:3"])
def test_a_class_of_weight_three_counts_as_three_times_its_rows(name):
    truth, p = truth_and_table("multiclass", name)
    weighted = replace(truth, label_weights=np.array([3, 1, 1, 1], np.float32))
    rows = np.repeat(np.arange(80), 1 + 2 * truth.y[:, 0].astype(int))
    (metric, a), (plain, b) = scored(weighted, name, p), scored(truth, name, p[rows])
    assert metric(truth.y, a, weighted.cell_weights) == pytest.approx(plain(truth.y[rows], b))


def test_soft_labels_are_scored_as_they_are_or_by_their_majority():
    truth, p = truth_and_table("multiclass", "kl")
    soft = replace(truth, y=(0.6 * truth.y + 0.4 * p[::-1]).astype(np.float32))
    assert scored(soft, "kl", p)[0](soft.y, p) == pytest.approx(kl(soft.y, p), rel=1e-5)
    for name in ("auc", "accuracy", "roc_auc_ovr"):
        (metric, predicted), (hard, _) = scored(soft, name, p), scored(truth, name, p)
        assert metric(soft.y, predicted) == pytest.approx(hard(truth.y, predicted))


@pytest.mark.parametrize(
    ("function", "decided", "greater"),
    [("log_loss", False, False), ("accuracy_score", True, True), ("hamming_loss", True, False)],
)
def test_a_users_metric_is_probed_for_its_input_and_direction(function, decided, greater):
    truth, p = truth_and_table("multiclass", "")
    metric, p = scored(truth, f"sklearn.metrics:{function}", p)
    assert (metric.decided, metric.greater) == (decided, greater)
    expected = getattr(sk, function)(truth.y.argmax(axis=1), p.argmax(axis=1) if decided else p)
    assert metric(truth.y, p) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("task", "scorer", "reference"),
    [
        ("binary", "roc_auc", sk.roc_auc_score),
        ("binary", "neg_log_loss", lambda y, p: -sk.log_loss(y, p)),
        ("binary", sk.make_scorer(f_beta, beta=4), partial(f_beta, beta=4)),
        ("multilabel", "jaccard_samples", partial(sk.jaccard_score, average="samples")),
        ("multiclass", "f1_weighted", partial(sk.f1_score, average="weighted")),
        ("multiclass", "top_k_accuracy", sk.top_k_accuracy_score),
        ("regression", "neg_median_absolute_error", lambda *a: -sk.median_absolute_error(*a)),
        ("regression", sk.mean_absolute_percentage_error, sk.mean_absolute_percentage_error),
    ],
)
@pytest.mark.filterwarnings("ignore:Jaccard is ill-defined")
def test_scorers_work_by_name_and_as_objects(task, scorer, reference):
    truth, p = truth_and_table(task, "")
    metric, p = scored(truth, scorer, p)
    y = truth.y.argmax(axis=1) if task == "multiclass" else truth.y.squeeze()
    shown = p.argmax(axis=1) if task == "multiclass" and metric.decided else p.squeeze()
    assert metric(truth.y, p) == pytest.approx(reference(y, shown), rel=1e-5)
    assert metric.greater == (scorer is not sk.mean_absolute_percentage_error)


def test_a_function_that_is_a_built_in_metric_is_resampled_as_quickly():
    truth, p = truth_and_table("binary", "")
    calls = []

    def negated(y_true, y_pred):
        calls.append(1)
        return -sk.log_loss(y_true, y_pred)

    metric, resampler = scored(truth, negated, p)[0], Resampler(np.arange(80) % 5)
    built_in = scored(truth, "logloss", p)[0].resampled(truth.y, p, resampler)
    np.testing.assert_allclose(metric.resampled(truth.y, p, resampler).values, -built_in.values)
    assert len(calls) < 20


@pytest.mark.parametrize(
    ("task", "name"),
    [
        ("binary", "precision"),
        ("binary", "f1_weighted"),
        ("multiclass", "jaccard_macro"),
        ("multiclass", "precision_weighted"),
        ("multilabel", "f1_weighted"),
        ("multilabel", "jaccard_samples"),
        ("multilabel", "recall_micro"),
        ("regression", "neg_mean_squared_log_error"),
    ],
)
def test_scikit_learns_averages_have_quick_stand_ins(task, name):
    truth, p = truth_and_table(task, "")
    truth = replace(truth, weights=1 + np.arange(80, dtype=np.float32) % 3)
    metric, p = scored(truth, name, p)
    assert metric.agrees(metric.twin, truth.y, p, truth.cell_weights)


def test_a_function_that_would_ignore_the_weights_is_refused():
    truth, p = truth_and_table("binary", "")
    with pytest.raises(OutfoldError, match="give it a parameter `sample_weight`"):
        scored(replace(truth, weights=1 + p[:, 0]), lambda y, p: np.abs(y - p).mean(), p)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("balanced_acc", "did you mean 'balanced_accuracy'"),
        ("xyz", "mcc, qwk, .*map:K.*scikit-learn"),
        ("map:0", "whole number"),
        ("pauc:80", "below 1"),
    ],
)
def test_a_refusal_says_what_there_is(name, message):
    with pytest.raises(OutfoldError, match=message):
        TABLE_TASKS["multiclass"].check_metric(name)


@given(st.integers(0, 99))
def test_intervals_are_as_wide_as_the_groups_make_them(seed):
    groups = np.arange(4000) // 16
    y = np.random.default_rng(seed).random((250, 1))[groups]
    mae = TABLE_TASKS["regression"].metrics.plain["mae"]
    by_row, by_group = (mae.resampled(y, 0 * y, Resampler(groups % 5, g)) for g in (None, groups))
    assert by_row.error() == pytest.approx(y.std() / np.sqrt(4000), rel=0.15)
    assert by_group.error() == pytest.approx(y.std() / np.sqrt(250), rel=0.15)


def test_intervals_on_a_dozen_groups_hold_the_truth_about_as_often_as_they_say():
    groups, random = np.arange(60) // 5, np.random.default_rng(0)
    resampler, mean = Resampler(groups % 3, groups), RowMean(lambda y, p: p)
    samples = random.normal(size=(3000, 12))[:, groups]
    intervals = np.array([mean.resampled(s, s, resampler).interval() for s in samples])
    assert 0.925 < (intervals.prod(axis=1) < 0).mean() < 0.97
