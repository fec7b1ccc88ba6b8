import os
import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

import oof
from oof.folds.registry import fingerprint, split_groups
from tests.competition import COMMAND, outfold, read, refusal, simulate


def spread(y, folds):
    return np.ptp([y[folds == fold].sum(axis=0) for fold in np.unique(folds)], axis=0)


@given(st.integers(0, 999), st.integers(2, 7), st.integers(0, 60), st.integers(1, 6))
def test_groups_stay_whole_and_no_fold_is_empty(seed, k, more, labels):
    random = np.random.default_rng(seed)
    groups = np.concatenate([np.arange(k + more), random.zipf(1.5, 80) % (k + more)])
    y = random.random((len(groups), labels)) < random.random(labels) ** 3
    folds = oof.assign_folds(y, k, groups, seed)
    assert set(folds) == set(range(k))
    assert pd.Series(folds).groupby(groups).nunique().max() == 1


@given(st.integers(0, 999), st.integers(2, 8), st.integers(2, 9))
def test_classes_are_dealt_evenly(seed, k, classes):
    y = np.random.default_rng(seed).integers(classes, size=90)
    folds = oof.assign_folds(y, k, seed=seed)
    assert spread(np.eye(classes)[y], folds).max() <= 1
    assert np.ptp(np.bincount(folds)) <= 1


def test_planet_labels_are_within_two_rows(data):
    y = pd.read_csv(data / "planet-labels/train_v2.csv").tags.str.get_dummies(" ").to_numpy()
    for seed in range(3):
        folds = oof.assign_folds(y, seed=seed)
        assert max(np.ptp(np.bincount(folds)), spread(y, folds).max()) <= 2


def test_groups_are_stratified_too():
    random = np.random.default_rng(0)
    groups = random.integers(400, size=2000)
    y = (random.random((400, 6)) < [0.5, 0.3, 0.1, 0.1, 0.05, 0.05])[groups]
    folds = oof.assign_folds(y, groups=groups)
    assert spread(y, folds).max() <= 5
    assert spread(y, groups % 5).max() > 20


def test_a_numeric_target_is_spread_by_tenths():
    y = np.random.default_rng(0).lognormal(size=500)
    assert spread(y > np.quantile(y, 0.9), oof.assign_folds(y)) <= 1


def test_too_few_groups_are_refused():
    with pytest.raises(oof.OutfoldError, match="5 folds of 2 groups"):
        oof.assign_folds([0, 1, 0, 1, 0, 1], groups=list("aaabbb"))


def test_the_splitter_works_as_cv():
    y, (x, _) = simulate("binary")
    scores = cross_val_score(
        LogisticRegression(), x, y[:, 0], groups=np.arange(400) // 4, cv=oof.Folds(4)
    )
    assert len(scores) == 4
    assert scores.min() > 0.6


def test_the_fingerprint_names_the_partition():
    name = fingerprint(list("abcd"), np.array([0, 0, 1, 2]))
    assert name == fingerprint(list("dcba"), np.array([5, 1, 3, 3]))
    assert name != fingerprint(list("abcd"), np.array([0, 1, 1, 2]))


def test_split_groups_are_counted():
    assert split_groups(np.array([0, 1, 1, 1]), np.array([0, 0, 1, 1])) == "1 of 2 groups (2 rows)"


def test_the_same_seed_gives_the_same_bytes_in_any_process(competition):
    folder = competition.folder
    for name in "12":
        command = [*COMMAND, "folds", folder / "train.csv", "-o", folder / name, "--seed", "3"]
        subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": name}, check=True)
    assert (folder / "1").read_bytes() == (folder / "2").read_bytes()
    assert read(folder / "1").id.tolist() == competition.ids
    assert "--force" in refusal("folds", folder / "train.csv", "-o", folder / "1", "--seed", "4")


def test_the_command_balances_a_numeric_column_and_prints_the_balance(competition):
    folder, depth = competition.folder, np.arange(300) ** 2
    competition.write("deep.csv", read(folder / "train.csv").assign(depth=depth))
    printed = outfold(
        "folds", folder / "deep.csv", "-o", folder / "f.csv", "--stratify", "depth"
    ).stdout
    assert printed.splitlines()[1].split() == ["rows", *["60"] * 5]
    assert (
        spread(np.eye(10)[np.arange(300) // 30], read(folder / "f.csv").fold.to_numpy()).max() <= 2
    )


def test_the_registry_is_read_back_and_only_grows(competition):
    folder, labels = competition.folder, read(competition.folder / "train.csv")
    competition.write("train.csv", labels[:280])
    competition.board()
    before = read(folder / "recipe.folds.csv")
    competition.write("train.csv", labels.assign(tags=["road", *labels.tags[1:]])[::-1])
    assert "20 new rows get a fold" in competition.messages()
    after = read(folder / "recipe.folds.csv")
    assert after[:280].equals(before)
    assert after.fold.value_counts().tolist() == [60] * 5
    competition.board("--set", "folds.k=3")
    assert read(folder / "recipe.folds.csv").equals(after)


def test_own_fold_files_may_count_from_one(competition):
    boards = []
    for first in (0, 1):
        competition.write(
            "own.csv", pd.DataFrame({"id": competition.ids, "kfold": competition.folds + first})
        )
        boards.append(competition.board("--set", "folds.file=own.csv"))
    assert boards[0] == boards[1] != competition.board()
    competition.write("own.csv", read(competition.folder / "own.csv")[1:])
    assert "no fold for 'row0'" in competition.refusal("--set", "folds.file=own.csv")
