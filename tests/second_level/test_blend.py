"""What reaches the blend and the learners: the metric, the scale, weights and soft labels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import multivariate_normal

from ensemble.stacking import screening
from ensemble.stacking.inputs import Inputs, check_size
from ensemble.stacking.prior import Prior
from ensemble.tasks.tables import TABLE_TASKS
from ensemble.tasks.tables.second_level import Predictor, SecondLevel
from oof.errors import OutfoldError
from oof.learners import LEARNERS
from oof.learners.objective import Objective
from oof.targets import TARGETS, Truth
from oof.threads import threads
from tests.competition import simulate


def fit(task, metric, y, tables, learners=(), extra=None, optional=False, **keys):
    y = np.asarray(y, np.float32).reshape(len(y), -1)
    values = np.asarray(tables, np.float32).reshape(len(tables), *y.shape)
    values.flags.writeable = y.flags.writeable = False
    truth = Truth([], tuple(map(str, range(y.shape[1]))), y, TARGETS[task], **keys)
    inputs = Inputs(values, np.zeros((len(y), 0), np.float32) if extra is None else extra)
    names = dict.fromkeys("abcdef"[: len(tables)], "verified")
    goal = TABLE_TASKS[task].goal(metric, truth)
    level = SecondLevel(names, inputs, truth, np.arange(len(y)) % 2, None, goal)
    with threads(1) as pool:
        return level, *level.fit({name: LEARNERS[name]() for name in learners}, pool, 1, optional)


def rmse(p, y):
    return np.sqrt(np.square(p.ravel() - y).mean())


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_a_table_on_another_scale_blends_as_well_as_least_squares(unit):
    random = np.random.default_rng(0)
    table = random.random(600)
    y = unit * (40 + 100 * table + random.normal(0, 5, 600))
    line = np.polyval(np.polyfit(table, y, 1), table)
    assert rmse(fit("regression", "rmse", y, [table])[2]["weighted_mix"], y) < 1.02 * rmse(line, y)


def test_under_mae_every_fit_finds_the_median():
    random = np.random.default_rng(0)
    signal = 5 * random.normal(size=800)
    y = signal + random.lognormal(0, 1.5, 800)  # the median is 1 and the mean 3.1
    made = fit("regression", "mae", y, [signal], LEARNERS)[2]
    for name in ("blend", *LEARNERS):
        assert (made[name][:, 0] - signal).mean() == pytest.approx(1, abs=0.3), name


def test_a_transform_sets_the_scale_of_the_blend():
    random = np.random.default_rng(0)
    logs = random.normal(3, 1, (2, 500))
    y = np.exp(logs.mean(axis=0))
    made = fit("regression", "rmse", y, np.exp(logs), transform="log")[2]
    for name in ("logit_mean", "blend"):
        np.testing.assert_allclose(made[name][:, 0], y, rtol=0.02)


@pytest.mark.parametrize("task", ["multilabel", "regression"])
def test_unknown_cells_teach_nothing(task):
    y, tables = simulate(task, 200, 2)
    known = np.random.default_rng(0).random(y.shape) < 0.7
    metric = "rmse" if task == "regression" else "logloss"
    one, other = (
        fit(task, metric, np.where(known, y, filler), tables, LEARNERS, known=known)[2]
        for filler in (0, 1)
    )
    for name in one:
        np.testing.assert_allclose(one[name], other[name], rtol=1e-4, err_msg=name)


def test_weights_decide_which_table_is_trusted():
    random = np.random.default_rng(0)
    signal, first = 3 * random.normal(size=800), np.arange(800) < 400
    tables = [expit(np.where(rows, signal, -signal)) for rows in (first, ~first)]
    y = random.random(800) < expit(signal)
    for rows, trusted in ((first, "a"), (~first, "b")):
        level, stack, _ = fit("binary", "logloss", y, tables, weights=np.where(rows, 100.0, 1))
        weights = Predictor(stack, list(level.tables), "blend").table_weights
        assert weights[trusted] > 0.8 * sum(weights.values())


@pytest.mark.parametrize("task", ["multilabel", "multiclass"])
def test_soft_labels_are_fitted_as_they_are(task):
    target, logits = TARGETS[task], np.random.default_rng(0).normal(size=(600, 3))
    y = target.activate(logits)
    made = fit(task, "logloss", y, [target.activate(2 * logits)], ["mlp", "lightgbm"])[2]
    assert np.abs(made["weighted_mix"] - y).max() < 0.02


def test_learners_grow_to_fit_strong_metadata():
    random = np.random.default_rng(0)
    extra = random.normal(size=(500, 2)).astype(np.float32)
    y = 10 * extra[:, 0] + 10 * (extra[:, 1] > 0) + random.normal(size=500)
    made = fit("regression", "rmse", y, [random.normal(size=500)], ["lightgbm"], extra)[2]
    assert rmse(made["lightgbm"], y) < 0.25 * y.std()  # the smallest size leaves over half


@pytest.mark.parametrize("chosen", ["a", "blend", "hill_climb", "linear", "weighted_mix"])
def test_a_prediction_needs_only_the_tables_that_reach_it(chosen, tmp_path):
    y, tables = simulate("multilabel", 600, 3)
    tables = [*tables, np.random.default_rng(1).random(y.shape)]
    level, stack, _ = fit("multilabel", "logloss", y, tables, ["linear"])
    fitted = Predictor(stack, list(level.tables), chosen)
    fitted.save(tmp_path)
    loaded = Predictor.load(tmp_path, level.truth, fitted.tables, chosen)
    assert loaded.needed_tables == (["a"] if chosen == "a" else ["a", "b"])
    labels = level.truth.labels
    given = {name: (labels, tables["abc".index(name)]) for name in loaded.needed_tables}
    assert np.array_equal(
        loaded.predict(loaded.gather(given, labels)), fitted.predict(level.inputs)
    )


def test_a_trial_keeps_only_the_learners_that_help(monkeypatch):
    monkeypatch.setattr(screening, "TRIAL_CELLS", 0)
    random = np.random.default_rng(0)
    extra, signal = random.normal(size=(1000, 1)).astype(np.float32), random.normal(size=1000)
    y = signal + 3 * (np.abs(extra[:, 0]) > 0.7)
    made = fit("regression", "rmse", y, [signal], ["linear", "lightgbm"], extra, optional=True)[2]
    assert made.keys() & LEARNERS.keys() == {"lightgbm"}


def test_classes_with_a_few_rows_each_get_no_default_learner():
    y, tables = simulate("multiclass", 400, 100)
    assert "stack" not in fit("multiclass", "accuracy", y, tables, LEARNERS, optional=True)[2]


def test_too_many_cells_are_refused():
    with pytest.raises(OutfoldError, match="past the limit of 2,500,000,000 cells"):
        check_size(100_000, 3000, 9)


def test_the_evidence_is_the_marginal_likelihood():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(30, 3)), random.normal(size=30)
    priors = [Prior(np.array([0.5, 0.5]), bias, 0.1, 0.4) for bias in (0.1, 3)]
    quick = [prior._log_evidence((x.T @ x)[None], (x.T @ y)[None]) for prior in priors]
    spreads = [np.eye(30) + x @ np.linalg.inv(prior.departure_precision) @ x.T for prior in priors]
    slow = [multivariate_normal(cov=spread).logpdf(y) for spread in spreads]
    assert np.diff(quick) == pytest.approx(np.diff(slow))


@given(st.integers(0, 99), st.sampled_from(["multilabel", "multiclass", "regression", "absolute"]))
def test_the_slope_is_the_derivative_of_the_loss(seed, kind):
    target, random = TARGETS.get(kind, TARGETS["regression"]), np.random.default_rng(seed)
    logits, truth, direction = random.normal(size=(3, 5, 3))
    objective = Objective.of(
        target, target.activate(truth), random.random((5, 3)), kind == "absolute"
    )
    rise = np.diff([objective.loss(target.activate(logits + h * direction)) for h in (-1e-6, 1e-6)])
    assert rise[0] / 2e-6 == pytest.approx(
        np.sum(objective.slope(target.activate(logits)) * direction), abs=1e-4
    )
