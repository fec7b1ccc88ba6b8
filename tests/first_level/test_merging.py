import json

import numpy as np
import pytest
from scipy.special import expit

from tests.competition import outfold, read, refusal


@pytest.fixture
def team(competition):
    """We are on five folds, and a teammate with a better model is on four."""
    c = competition
    c.write("oof_a.csv", c.oof["a"].assign(fold=(c.folds + 2) % 5 + 1))
    strong = expit(2 * (2 * c.y - 1) + np.random.default_rng(0).normal(0, 2, c.y.shape))
    c.write("theirs.csv", c.frame(c.ids, strong).assign(fold=np.arange(300) % 4))
    c.recipe["base"]["theirs"] = {"oof": "theirs.csv", "test": "test_b.csv"}
    return c


def test_a_foreign_table_joins_only_the_final_blend(team):
    board = team.board()
    statuses = [board[name]["status"] for name in ("a", "b", "theirs")]
    assert statuses == ["verified", "unverified", "foreign"]
    assert board["weighted_mix"]["why"] == "1.00 merged"
    assert board["merged"]["loss"] < min(board["theirs"]["loss"], board["stack"]["loss"])
    assert team.board("--set", "base.theirs.stack=true")["stack"]["loss"] < board["stack"]["loss"]
    del team.recipe["base"]["theirs"]
    assert team.board()["stack"]["loss"] == board["stack"]["loss"]


def test_tables_that_are_all_foreign_are_only_blended(team):
    del team.recipe["base"]["b"]
    assert "only blended" in team.messages("--set", "folds.k=3")
    assert "stack" not in team.board("--set", "folds.k=3")


def test_a_table_with_only_test_predictions_takes_the_given_weight(competition):
    c = competition
    alone = c.probabilities("--from", "blend")
    c.recipe["base"]["public"] = {"test": "test_b.csv"}
    assert "weight" in c.refusal()
    c.recipe["base"]["public"]["weight"] = 0.25
    expected = 0.75 * alone + 0.25 * c.test["b"].iloc[:, 1:].to_numpy()
    np.testing.assert_allclose(c.probabilities("--from", "blend"), expected, atol=1e-6)


def test_a_fold_column_that_splits_groups_is_reported(team):
    team.write("train.csv", read(team.folder / "train.csv").assign(patient=np.arange(300) % 50))
    team.recipe["folds"] = {"group": "patient"}
    assert "theirs: its folds split 50 of 50 groups (300 rows)" in team.messages()
    assert "split 50 of 50 groups" in team.refusal("--set", "folds.file=theirs.csv")


def test_partial_tables(competition):
    c = competition
    c.write("oof_b.csv", c.oof["b"][20:])
    assert "280 of 300 rows" in c.messages()
    c.write("oof_b.csv", c.oof["b"][40:])
    assert "the table 'b' lacks 40 of the 300 rows" in c.refusal()
    assert "260 of 300 rows" in c.messages("--set", "base.b.partial=true")


def test_one_fold_is_split_again_and_does_not_bind_later_folds(competition):
    c = competition
    for name in "ab":
        c.write(f"oof_{name}.csv", c.oof[name].assign(fold=c.folds)[c.folds == 2])
    assert "60 rows in 5 folds" in outfold("board", c.save()).stdout
    for name in "ab":
        c.write(f"oof_{name}.csv", c.oof[name].assign(fold=c.folds))
    assert c.board()["a"]["status"] == "verified"


def test_a_specialist_helps_on_its_own_labels(competition):
    c = competition
    before = c.board()["blend"]["loss"]
    sharp = expit(3 * (2 * c.y - 1) + np.random.default_rng(0).normal(0, 2, c.y.shape))
    c.write("o.csv", c.frame(c.ids, sharp)[["id", "tree", "cloud"]])
    c.recipe["base"]["weather"] = {"oof": "o.csv", "test": "test_a.csv"}
    assert c.board()["blend"]["loss"] < 0.8 * before
    assert c.probabilities().shape == (40, 4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pattern", "tables", "least"),
    [
        ("ranzcr-tables/*.csv", 12, 0.12),
        ("planet-tables/atc_1*.csv", 2, 0.001),
        ("siim-tables/*.csv", 4, 0.05),
    ],
)
def test_real_tables_work_as_they_are_and_beat_their_mean(data, tmp_path, pattern, tables, least):
    outfold("init", "--oof", data / pattern, "-o", tmp_path / "recipe.toml")
    entries = json.loads(outfold("board", tmp_path / "recipe.toml", "--json").stdout)
    board = {entry["name"]: entry for entry in entries}
    assert sum(bool(entry["status"]) for entry in entries) == tables
    mix = board["weighted_mix"]
    assert 1 - mix["loss"] / board["mean"]["loss"] > least
    assert mix["gain_high"] > 0


def test_the_real_table_from_another_split_is_named(data, tmp_path):
    outfold("init", "--oof", data / "ranzcr-tables/**/*.csv", "-o", tmp_path / "recipe.toml")
    assert "'other_split_nb007_ver42' lacks 4,886 of the 6,017" in refusal(
        "board", tmp_path / "recipe.toml"
    )
