"""`outfold.run` gives what the commands give."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import outfold
from outfold import OutfoldError
from tests.competition import outfold as command
from tests.competition import read

QUICK = {"folds.k": 2}


def test_a_result_holds_what_the_commands_write(competition):
    c = competition
    result = outfold.run(c.save(), set=QUICK)
    options = ("--set", "folds.k=2")
    assert c.stale(*options) == "Everything is up to date.\n"
    board = c.board(*options)
    assert result.board["score"].to_dict() == {name: e["score"] for name, e in board.items()}
    assert read(result.submit(c.folder / "mine.csv")).equals(c.submit(*options))
    assert list(result.test.index) == c.test_ids
    np.testing.assert_allclose(result.test, c.probabilities(*options), rtol=1e-6)
    np.testing.assert_allclose(result.choose("a").oof.loc[c.ids], c.oof["a"].iloc[:, 1:], 1e-6)
    assert list(result.weights.index) == ["a", "b"]
    assert result.folds.index.equals(result.oof.index)
    assert f"Submit &#x27;{result.chosen}&#x27;" in result._repr_html_()
    again = outfold.load(result.export(c.folder / "model")).predict(tables=c.test)
    assert again["tags"].to_list() == list(read(c.folder / "mine.csv").tags)


def test_a_dict_runs_as_a_file_does_and_keeps_its_folds(competition, monkeypatch):
    c = competition
    monkeypatch.chdir(c.folder)
    c.recipe["data"]["labels"] = Path("train.csv")
    c.recipe["folds"] = {"k": np.int64(2), "group": None}
    first = outfold.run(c.recipe, quiet=True)
    second = outfold.run(c.recipe | {"base": {"b": c.recipe["base"]["b"]}}, quiet=True)
    assert first.folds.equals(second.folds)
    assert len(list(c.folder.glob("*.folds.csv"))) == 1
    monkeypatch.chdir(c.folder.parent)
    first.submit(c.folder / "out.csv")
    (saved,) = c.folder.glob("outfold-*.toml")
    (record,) = json.loads(command("ledger", saved, "--json").stdout)
    assert "oof_a.csv" in record["recipe_text"]


def test_a_dry_run_makes_nothing_and_quiet_says_nothing(competition, capsys):
    recipe = competition.save()
    assert outfold.run(recipe, dry_run=True)[-1].startswith("would run")
    assert not (competition.folder / "outfold-work").exists()
    capsys.readouterr()
    outfold.run(recipe, set={"stack": {"learners": ()}}, quiet=True)
    assert capsys.readouterr().err == ""
    outfold.run(recipe, set=["stack.learners=[]", "folds.k=2"])
    assert "board" in capsys.readouterr().err


def test_what_a_recipe_cannot_hold_is_named(competition, monkeypatch):
    monkeypatch.chdir(competition.folder)
    competition.recipe["base"]["a"]["oof"] = pd.DataFrame()
    with pytest.raises(OutfoldError, match=r"base\.a\.oof: a recipe cannot hold a DataFrame"):
        outfold.run(competition.recipe)


def test_a_result_keeps_its_recipe_when_the_file_changes(competition, monkeypatch):
    c = competition
    monkeypatch.chdir(c.folder)
    first = outfold.run(c.recipe, set=QUICK, workdir="work", quiet=True)
    outfold.run(c.recipe | {"base": {"b": c.recipe["base"]["b"]}}, set=QUICK, quiet=True)
    monkeypatch.chdir(c.folder.parent)
    assert first.choose("mean").board["score"]["a"] == first.board["score"]["a"]
    assert not Path("work").exists()


@pytest.mark.parametrize("metric", ["balanced_accuracy", "balanced_logloss"])
def test_oof_and_test_predictions_are_on_one_scale(metric, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    p = pd.DataFrame(random.dirichlet([4, 1, 0.5], 300), columns=["x", "y", "z"])
    labels = pd.Series([random.choice(p.columns, p=row) for row in p.to_numpy()], name="label")
    labels.to_csv("train.csv", index_label="id")
    p.to_csv("oof.csv", index_label="id")
    p.set_axis(p.index + 300).to_csv("test.csv", index_label="id")
    recipe = {
        "data": {"task": "multiclass", "labels": "train.csv", "metric": metric},
        "base": {"a": {"oof": "oof.csv", "test": "test.csv"}},
        "stack": {"learners": [], "choose": "mean"},
        "decide": {"rule": "class_shares"},
    }
    result = outfold.run(recipe, quiet=True)
    np.testing.assert_allclose(result.oof.mean(), result.test.mean(), atol=1e-5)
    stack = outfold.Stacker(metric=metric, learners=[], choose="mean", rule="class_shares")
    stack.fit({"a": p}, labels)
    np.testing.assert_allclose(stack.oof_, stack.predict_proba({"a": p}), atol=1e-5)
