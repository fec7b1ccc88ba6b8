"""Weights, unknown cells, soft labels and helper targets, from the recipe to the truth."""

import numpy as np
import polars as pl
import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import xlogy

from ensemble.commands.opening import read_recipe
from ensemble.pipeline import reading
from ensemble.pipeline.options import Options, Workspace
from oof.data.sheet import Sheet
from oof.errors import OutfoldError
from oof.targets import TARGETS
from oof.targets.guess import truth_from_array
from oof.targets.labels import Labels
from oof.targets.multilabel import split_tags


def truth_of(task, names=(), unknown=(), votes=None, **columns):
    rows = len(next(iter(columns.values())))
    sheet = Sheet.of("train.csv", pl.DataFrame({"id": list(map(str, range(rows))), **columns}))
    targets = tuple(name for name in columns if name != votes)
    return Labels(sheet, "id", targets, None, unknown, votes).truth(TARGETS[task], names=names)


def test_unknown_flags_hold_zero_and_weigh_nothing():
    truth = truth_of("multilabel", unknown=("", "-1"), a=["", "1.0", "-1.0"], b=["1", "0", "1"])
    assert truth.y.tolist() == [[0, 1], [1, 0], [0, 1]]
    assert truth.cell_weights.tolist() == [[0, 1], [1, 1], [0, 1]]
    with pytest.raises(OutfoldError, match=r"row 2, column 'a': 'x'"):
        truth_of("multilabel", unknown=("",), a=["", "x"], b=["1", "0"])
    with pytest.raises(OutfoldError, match=r"'-1' is not from 0 to 1.*\[data\] unknown"):
        truth_of("multilabel", a=["-1", "1"], b=["1", "0"])


def test_an_unknown_class_is_no_class():
    truth = truth_of("multiclass", unknown=("?",), y=["?", "b", "a"])
    assert (truth.labels, truth.y.tolist()) == (("a", "b"), [[0, 0], [0, 1], [1, 0]])
    flipped = truth_of("binary", ("b", "a"), ("?",), y=["?", "b", "a"])
    assert flipped.y[:, 0].tolist() == [0, 0, 1]
    assert flipped.known[:, 0].tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("task", "votes", "columns", "expected"),
    [
        ("binary", None, {"y": ["0.25", "1"]}, [[0.25], [1]]),
        ("binary", None, {"no": ["3", "0"], "yes": ["1", "2"]}, [[0.25], [1]]),
        ("binary", "n", {"y": ["1", "2"], "n": ["4", "2"]}, [[0.25], [1]]),
        ("multilabel", None, {"a": ["0.25", "1"], "b": ["0.5", "0"]}, [[0.25, 0.5], [1, 0]]),
        ("multilabel", 4, {"a": ["1", "4"], "b": ["2", "0"]}, [[0.25, 0.5], [1, 0]]),
        ("multilabel", 1, {"a": ["1", "4"], "b": ["2", "0"]}, [[1, 1], [1, 0]]),
        ("multiclass", None, {"a": ["1", "5"], "b": ["3", "0"]}, [[0.25, 0.75], [1, 0]]),
        ("multiclass", None, {"a": [".25", "1"], "b": [".75", "0"]}, [[0.25, 0.75], [1, 0]]),
    ],
)
def test_votes_and_probabilities_become_soft_labels(task, votes, columns, expected):
    truth = truth_of(task, votes=votes, **columns)
    assert truth.y.tolist() == expected
    assert truth_from_array(truth.y, task).y.tolist() == expected


@pytest.mark.parametrize(
    ("task", "votes", "columns", "message"),
    [
        ("multilabel", None, {"a": ["1", "4"], "b": ["2", "0"]}, r"set \[data\] votes"),
        ("multilabel", 3, {"a": ["1", "4"], "b": ["2", "0"]}, "'4' is more than there are voters"),
        ("multiclass", None, {"a": ["0.2", "1"], "b": ["0.3", "0"]}, "add up to 0.5"),
        ("multiclass", None, {"a": ["1", "1"], "b": ["0", "1"]}, "row 2.*add up to 2"),
    ],
)
def test_counts_that_do_not_add_up_are_refused(task, votes, columns, message):
    with pytest.raises(OutfoldError, match=message):
        truth_of(task, votes=votes, **columns)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from(["multilabel", "multiclass"]))
def test_the_loss_is_the_weighted_cross_entropy_of_soft_labels(seed, task):
    random, target = np.random.default_rng(seed), TARGETS[task]
    y, p = (target.normalise(random.uniform(0.01, 0.99, (6, 3))) for _ in range(2))
    weights = random.random((6, 3))
    if task == "multiclass":
        expected = np.average(-xlogy(y, p).sum(axis=1), weights=(y * weights).sum(axis=1))
    else:
        expected = np.average(-xlogy(y, p) - xlogy(1 - y, 1 - p), weights=weights)
    found = target.loss(y, p, weights).sum() / target.row_weights(y, weights).sum()
    assert found == pytest.approx(expected)


def test_a_whole_number_is_one_class_however_it_is_written():
    assert truth_of("multiclass", y=["1", "1.0", "2.00", "0"]).labels == ("0", "1", "2")
    assert truth_of("binary", y=["1", "1.0", "0.0"]).classes == ("0", "1")
    assert truth_of("binary", y=["1", "2.0", "2"]).y[:, 0].tolist() == [0, 1, 1]
    assert truth_of("multiclass", y=["1.1", "1.10", "01"]).y.shape == (3, 3)


@pytest.mark.parametrize(
    ("cell", "tags"),
    [
        ("['a', 'bare ground']", ["a", "bare ground"]),
        ('["a","b, c"]', ["a", "b, c"]),
        ("['a' 'b']", ["a", "b"]),
        ("[a, bare ground]", ["a", "bare ground"]),
        ("[1. 2.]", ["1", "2"]),
        ("('a',)", ["a"]),
        ("{1, 2}", ["1", "2"]),
        ("[]", []),
        ("set()", []),
        ("(none)", ["(none)"]),
    ],
)
def test_tags_may_be_saved_as_a_list(cell, tags):
    assert split_tags(cell, None) == tags


@pytest.fixture
def read(tmp_path, monkeypatch):
    """The scored truth and the one that the base models learn."""
    ids = [f"r{n}" for n in range(6)]
    own = {"id": ids, "dx": list("abcabc"), "w": [1, 2, 3, 4, 5, 6], "price": [0, 1, 2, 3, 4, 5]}
    own |= {"age": [20, None, 40, 20, 30, 40], "sex": list("fmFMfm"), "size": [1] * 6}
    pl.DataFrame(own).write_csv(tmp_path / "train.csv")
    more = {"id": ["x", "y"], "dx": ["c", "?"], "size": [1, 1]}
    pl.DataFrame(more).write_csv(tmp_path / "more.csv")
    problems, plan_models = [], reading.plan_models

    def spy(models, problem, store):
        problems.append(problem)
        return plan_models(models, problem, store)

    monkeypatch.setattr(reading, "plan_models", spy)

    def read(extra=None, **data):
        recipe = {
            "data": {"task": "multiclass", "labels": "train.csv", "target": "dx"} | data,
            "extra": {"more": {"labels": "more.csv"} | extra} if extra else {},
            "folds": {"k": 2},
            "base": {"m": {"estimator": "lightgbm", "features": "size"}},
        }
        (tmp_path / "r.toml").write_text(tomli_w.dumps(recipe))
        options = Options(tmp_path / "r.toml", dry_run=True)
        task, checked = read_recipe(options)
        return reading.DataReader(checked, task, Workspace(options)).read().truth, problems[
            -1
        ].truth

    return read


def test_weights_reach_the_scored_rows_and_the_extra_ones(read):
    scored, learnt = read({"weight": 0.5, "unknown": "?"}, weight="w", label_weights={"c": 2})
    assert scored.cell_weights[1].tolist() == [2, 2, 4]
    assert learnt.cell_weights[-2:].tolist() == [[0.5, 0.5, 1], [0, 0, 0]]


def test_helper_targets_train_and_are_not_scored(read):
    keys = {"helper_targets": ["age", "sex"], "label_weights": {"c": 2, "age": 0.5}}
    scored, learnt = read({"unknown": "?"}, **keys)
    assert scored.labels == ("a", "b", "c") == learnt.labels[: -learnt.helpers]
    assert learnt.y[2].tolist() == [0, 0, 1, 1, 1, 0]
    assert learnt.cell_weights[1:3].tolist() == [[1, 1, 1, 0, 1, 1], [2, 2, 2, 1, 2, 2]]
    assert learnt.cell_weights[6].tolist() == [2, 2, 2, 0, 0, 0]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"label_weights": {"d": 2}}, "data.label_weights: no label 'd'"),
        ({"weight": "age"}, "line 3, column 'age': the cell is empty"),
        ({"transform": "log"}, "`transform` is not for the multiclass task"),
        ({"task": "regression", "target": "price", "transform": "log"}, "line 2.*'0' has no log"),
        ({"task": "regression", "target": "price", "transform": "lg1p"}, "did you mean 'log1p'"),
        ({"helper_targets": "dx"}, "'dx' is the target"),
    ],
)
def test_a_key_that_cannot_act_is_refused(read, data, message):
    with pytest.raises(OutfoldError, match=message):
        read(**data)
