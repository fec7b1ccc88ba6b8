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
