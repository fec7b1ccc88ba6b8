import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss

import oof
from ensemble import Stacker
from ensemble.stacking import blend
from oof.learners import LEARNERS, mlp
from oof.learners.objective import Objective
from oof.targets import TARGETS
from tests.competition import simulate

TASKS = ("multilabel", "multiclass", "binary", "regression")


def named(tables, rows=slice(None)):
    return {name: table[rows] for name, table in zip("abcd", tables, strict=False)}


@pytest.mark.parametrize("task", TASKS)
def test_a_folds_labels_do_not_reach_its_own_predictions(task):
    y, tables = simulate(task, 300, 3)
    folds, changed = np.arange(300) % 3, y.copy()
    changed[folds == 0] = y[folds == 0][::-1]
    stacker = Stacker(task, learners=list(LEARNERS))
    before, after = (clone(stacker).fit(named(tables), t, folds).candidates_ for t in (y, changed))
    for name in before.keys() - {"weighted_mix"}:
        assert np.array_equal(before[name][folds == 0], after[name][folds == 0]), name
    assert not any(np.array_equal(before[name], after[name]) for name in ("blend", *LEARNERS))


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.slow
def test_every_learner_finds_what_the_blend_misses(task):
    y, tables = simulate(task, 2400, 3)
    hint = y + np.random.default_rng(1).normal(0, y.std(), y.shape)
    outside = Ridge() if task == "regression" else LogisticRegression(max_iter=300)
    stacker = Stacker(task, learners=[*LEARNERS, outside], k=3)
    stacker.fit(named(tables, slice(2000)), y[:2000], features=hint[:2000])
    loss = {entry.name: entry.loss for entry in stacker.board_.entries}
    for name in (*LEARNERS, type(outside).__name__):
        assert loss[name] < 0.96 * loss["blend"], name
    assert loss["weighted_mix"] < 1.02 * min(loss.values())
    p = stacker.predict_proba(named(tables, slice(2000, None)), hint[2000:])
    target = TARGETS[task]
    assert (
        target.loss(y[2000:], p).mean()
        < 0.9 * target.loss(y, np.mean(tables, axis=0))[2000:].mean()
    )


@pytest.mark.parametrize("task", ["multilabel", "multiclass"])
def test_the_blend_is_the_minimum_that_a_general_optimiser_finds(task):
    y, tables = simulate(task, 200, 3)
    target = TARGETS[task]
    tables.append(target.normalise(1 - tables[0]))  # wants a negative weight
    logits = target.link(np.array(tables)).transpose(2, 0, 1)
    objective = Objective(target, y.astype(np.float32))
    fitted, prior = blend.fit_blend(logits.astype(np.float32), objective, np.full(3, 1 / 3))

    def cost(flat):
        shared, weights = flat[:3], flat[3:].reshape(3, 4)
        p = target.activate(np.einsum("lt,ltr->rl", weights[:, :3], logits) + weights[:, 3])
        return -np.log(target.likelihood(y, p)).sum() + prior.cost(shared, weights - [*shared, 0])

    slow = minimize(cost, np.zeros(15), bounds=[(0, None)] * 3 + [(None, None)] * 12)
    assert cost(np.append(fitted.shared, fitted.weights)) == pytest.approx(slow.fun, abs=0.02)


def test_the_mlp_gradient_matches_finite_differences():
    random = np.random.default_rng(0)
    layers = [random.normal(size=shape) for shape in ((3, 5), 5, (5, 4), 4, (4, 2), 2)]
    x, slopes = random.normal(size=(6, 3)), [np.zeros_like(layer) for layer in layers]
    outputs = mlp.forward(layers, x)
    mlp.backward(layers, outputs, np.ones((6, 2)), slopes)
    for layer, slope in zip(layers, slopes, strict=True):
        layer.flat[1] += 1e-6
        assert (mlp.forward(layers, x)[-1] - outputs[-1]).sum() / 1e-6 == pytest.approx(
            slope.flat[1], abs=1e-3
        )
        layer.flat[1] -= 1e-6


def test_thinning_easy_rows_keeps_the_gain(monkeypatch):
    random = np.random.default_rng(0)
    signal, hint = random.normal(-3, 2, (12000, 1)), random.normal(size=(12000, 1))
    y = random.random(signal.shape) < expit(signal + hint)
    gains = []
    for rows in (5000, 10**9):
        monkeypatch.setattr("oof.learners.per_label.THIN_FROM", rows)
        board = (
            Stacker(learners=["lightgbm"], k=2).fit({"a": expit(signal)}, y, features=hint).board_
        )
        gains.append(board.chosen.gain)
    assert gains[0] != gains[1]
    assert gains[0] == pytest.approx(gains[1], rel=0.1)


@pytest.mark.filterwarnings("ignore:.*chance")
def test_noise_claims_no_gain_over_a_constant():
    random = np.random.default_rng(0)
    y = random.random((2000, 5)) < [0.8, 0.4, 0.1, 0.05, 0.02]
    chosen = Stacker(metric="f2").fit(named(random.random((3, 2000, 5))), y).board_.chosen
    constant = max((5 * y[:, :n].sum(axis=1) / (4 * y.sum(axis=1) + n)).mean() for n in range(1, 6))
    assert chosen.score <= constant + 0.001


@pytest.mark.parametrize("labels", [17, 120])
def test_noise_is_called_out_but_not_taken_for_another_order(labels):
    random = np.random.default_rng(0)
    with pytest.warns(UserWarning, match="chance"):
        Stacker(learners=[], k=2).fit(
            {"a": random.random((500, labels))}, random.random((500, labels)) < 0.2
        )


def test_the_mean_stays_where_nothing_can_be_learnt():
    random = np.random.default_rng(0)
    p = expit(2 * random.normal(size=(1500, 4)))
    y = random.random(p.shape) < p
    stacker = Stacker().fit({"a": p, "b": p}, y)
    assert np.abs(stacker.oof_ - p).mean() < 0.01
    assert log_loss(y.ravel(), stacker.oof_.ravel()) < 1.002 * log_loss(y.ravel(), p.ravel())


@pytest.mark.parametrize("choose", ["rank_mean", "hill_climb", "stack", "a"])
def test_one_new_row_gets_what_it_gets_among_many(choose):
    y, tables = simulate()
    stacker = Stacker(choose=choose, seeds=2, k=2).fit(named(tables), y)
    one = stacker.predict_proba(named(tables, slice(7, 8)))
    np.testing.assert_allclose(one, stacker.predict_proba(named(tables))[7:8], atol=1e-6)


def test_frames_join_on_index_and_column_names():
    y, tables = simulate()
    frame = lambda values: pd.DataFrame(values, [f"r{i}" for i in range(400)], list("wxyz"))  # noqa: E731
    frames = {"a": frame(tables[0]), "b": frame(tables[1]).iloc[::-1, ::-1].add_prefix("pred_")}
    by_name, plain = (
        Stacker(learners=["linear"]).fit(frames, frame(y)),
        Stacker(learners=["linear"]).fit(named(tables), y),
    )
    np.testing.assert_allclose(by_name.oof_, plain.oof_, atol=1e-6)
    np.testing.assert_allclose(
        by_name.predict_proba(frames), plain.predict_proba(named(tables)), atol=1e-6
    )
    with pytest.raises(oof.OutfoldError, match="index does not match"):
        Stacker().fit(frames, frame(y).reset_index(drop=True))


def test_classes_keep_their_own_names():
    y, tables = simulate("multiclass", labels=3)
    for classes in (np.array([1, 2, 10]), np.array(["ant", "bee", "cat"])):
        stacker = Stacker(learners=[]).fit(named(tables), classes[y.argmax(axis=1)])
        assert stacker.classes_.tolist() == classes.tolist()
        assert (stacker.predict(named(tables)) == classes[y.argmax(axis=1)]).mean() > 0.6
    y, tables = simulate("binary")
    stacker = Stacker(learners=[]).fit({"a": tables[0][:, 0]}, y[:, 0])
    assert stacker.predict_proba({"a": [0.01, 0.99]}).argmax(axis=1).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("stacker", "rows", "message"),
    [
        (Stacker(learners=["lightgmb"]), 400, "did you mean 'lightgbm'"),
        (Stacker(settings={"mlp": {"epoch": 2}}), 400, "did you mean 'epochs'"),
        (Stacker(metric="acc"), 400, "not a metric"),
        (Stacker(), 399, "399 rows where 400"),
    ],
)
def test_bad_arguments_are_named(stacker, rows, message):
    y, tables = simulate()
    with pytest.raises(oof.OutfoldError, match=message):
        stacker.fit(named(tables, slice(rows)), y)
