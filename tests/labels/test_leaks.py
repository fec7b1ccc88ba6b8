"""Folds that keep related rows together, and features that are held to their training values."""

import os

import numpy as np
import polars as pl
import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import oof
from ensemble.commands.opening import open_job
from ensemble.pipeline.options import Options
from oof.data.metadata import Feature
from oof.data.sheet import Sheet
from oof.errors import OutfoldError
from oof.folds.groups import Link, joined
from oof.targets.guess import truth_from_array
from oof.targets.leaks import restated_label
from outfold import load
from tests.competition import outfold, refusal

ROWS = 120
IDS = [f"r{n}" for n in range(ROWS)]
RANDOM = np.random.default_rng(0)
Y, NOISE = RANDOM.integers(2, size=ROWS), RANDOM.normal(size=ROWS)
PATIENTS = np.arange(ROWS) % 30
BOOSTER = {"m": {"estimator": "lightgbm", "features": "size"}}


def save(folder, rows=ROWS, **columns):
    frame = pl.DataFrame({"id": IDS, "label": Y, "size": NOISE, **columns})
    frame.head(rows).write_csv(folder / "train.csv")


def read(folder, base=BOOSTER, data=None, workdir=None, **folds):
    data = {"task": "binary", "labels": "train.csv", "target": "label"} | (data or {})
    (folder / "r.toml").write_text(tomli_w.dumps({"data": data, "folds": folds, "base": base}))
    return open_job(Options(folder / "r.toml", workdir)).data


def folds_in(path):
    return pl.read_csv(path).sort(pl.col("id").str.slice(1).cast(int))["fold"].to_numpy()


def by_command(folder, *options):
    outfold("folds", folder / "train.csv", "-o", folder / "f.csv", "--force", *options)
    return folds_in(folder / "f.csv")


def split_count(folds, groups):
    return sum(len(set(folds[groups == group])) > 1 for group in set(groups))


@pytest.mark.parametrize("forms", [("P{}", "p{}"), ("{}", "{}.0"), ("{}", "{:03}")])
def test_a_group_is_found_and_kept_whole_in_any_spelling(tmp_path, forms):
    cells = [forms[row // 60].format(patient) for row, patient in enumerate(PATIENTS)]
    save(tmp_path, patient_id=cells)
    named, found = (folds_in(read(tmp_path, **f).fold_file) for f in ({"group": "patient_id"}, {}))
    assert named.tolist() == found.tolist() == by_command(tmp_path).tolist()
    assert split_count(named, PATIENTS) == 0
    assert split_count(oof.assign_folds(Y, groups=cells), PATIENTS) == 0
    assert split_count(by_command(tmp_path, "--no-group"), PATIENTS) > 20
    assert split_count(folds_in(read(tmp_path, group=False).fold_file), PATIENTS) > 20


def test_a_group_is_found_inside_the_ids(tmp_path):
    save(tmp_path, id=[f"train/patient{p}/view{row}.jpg" for row, p in enumerate(PATIENTS)])
    outfold("folds", tmp_path / "train.csv", "-o", tmp_path / "f.csv")
    for path in (tmp_path / "f.csv", read(tmp_path).fold_file):
        assert split_count(pl.read_csv(path)["fold"].to_numpy(), PATIENTS) == 0
    # Where the person is the class, such folds would leave each class unlearnt.
    save(tmp_path, id=[f"person{p}/{row}.jpg" for row, p in enumerate(PATIENTS)], label=PATIENTS)
    outfold("folds", tmp_path / "train.csv", "-o", tmp_path / "f.csv", "--force")
    assert split_count(pl.read_csv(tmp_path / "f.csv")["fold"].to_numpy(), PATIENTS) == 30


def test_new_rows_join_their_patient_and_saved_rows_never_move(tmp_path, caplog):
    save(tmp_path, 60, patient_id=PATIENTS)
    before = folds_in(read(tmp_path).fold_file)
    save(tmp_path, patient_id=PATIENTS)
    after = folds_in(read(tmp_path).fold_file)
    assert after.tolist() == 2 * before.tolist()
    save(tmp_path, patient_id=np.arange(ROWS) // 4)
    assert folds_in(read(tmp_path).fold_file).tolist() == after.tolist()
    assert "'patient_id' lie in different folds" in caplog.text


@pytest.mark.parametrize("placeholder", ["", "NA", "unknown", "-1", "p1000"])
def test_a_placeholder_is_no_group(tmp_path, placeholder):
    save(tmp_path, patient=[placeholder] * 80 + [f"p{n // 2}" for n in range(40)])
    with pytest.raises(OutfoldError, match=r"80 rows have .* \[folds\] ungrouped"):
        read(tmp_path, group="patient")
    command = "folds", tmp_path / "train.csv", "-o", tmp_path / "f.csv", "--group", "patient"
    assert "--ungrouped" in refusal(*command)
    settled = folds_in(read(tmp_path, group="patient", ungrouped=[placeholder]).fold_file)
    assert np.bincount(settled).tolist() == [24] * 5
    assert split_count(settled[80:], np.arange(40) // 2) == 0
    assert by_command(tmp_path).tolist() == settled.tolist()


@pytest.mark.parametrize("gap", [None, np.nan, -1])
def test_python_stops_at_a_missing_group_too(gap):
    with pytest.raises(OutfoldError, match="seems to mean"):
        oof.assign_folds([0, 1] * 6, 3, [1, 1, 2, 2, 3, 3] + [gap] * 6)


def test_identical_images_share_a_fold_unless_they_are_blanks(tmp_path):
    save(tmp_path)
    (tmp_path / "train").mkdir()
    shades = np.where(np.arange(ROWS) < 60, np.arange(ROWS) // 3, 255)
    for id_, shade in zip(IDS, shades.tolist(), strict=True):
        Image.new("L", (32, 32), shade).save(tmp_path / f"train/{id_}.png")
    data = read(tmp_path, {"net": {"network": "tiny_vgg", "size": 32}}, {"images": "train"})
    folds = folds_in(data.fold_file)
    assert split_count(folds[:60], shades[:60]) == 0
    assert np.bincount(folds).tolist() == [24] * 5
    assert by_command(tmp_path).tolist() == folds.tolist()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 1000))
def test_links_join_groups_as_a_slow_search_does(seed):
    random = np.random.default_rng(seed)
    groups, link = random.integers(20, size=25), Link("", *random.integers(25, size=(2, 12)))
    together = groups[:, None] == groups
    for code in link.codes:
        together[np.ix_(*[link.rows[link.codes == code]] * 2)] = True
    for _ in range(5):
        together = together @ together
    found = joined(25, groups, [link])
    assert (together == (found[:, None] == found)).all()


def test_a_recipe_in_a_read_only_folder_keeps_its_folds_in_the_work_folder(tmp_path, monkeypatch):
    save(tmp_path, 60)
    beside = read(tmp_path).fold_file
    monkeypatch.setattr(os, "access", lambda path, mode: path != tmp_path)
    (work := tmp_path / "work").mkdir()
    assert read(tmp_path, workdir=work).fold_file == beside
    save(tmp_path)
    read(tmp_path, workdir=work)
    assert read(tmp_path, workdir=work).fold_file == work / "r.folds.csv"
    assert folds_in(work / "r.folds.csv")[:60].tolist() == folds_in(beside).tolist()
    assert read(tmp_path, workdir=work, k=3).fold_file.parent == work


CLASSES, PRICES = RANDOM.integers(4, size=ROWS), RANDOM.lognormal(size=ROWS)


@pytest.mark.parametrize(
    ("y", "cells", "restates"),
    [
        (Y, np.array(["benign", "malignant"])[Y], True),
        (Y, 0.5 - Y + NOISE / 10, True),
        (Y, Y + NOISE, False),
        (Y, IDS, False),
        (CLASSES, CLASSES == 2, True),
        (CLASSES, PATIENTS % 4, False),
        (PRICES, -np.log(PRICES), True),
        (PRICES, np.array(list("cab"))[np.digitize(PRICES, [0.5, 2])], True),
        (PRICES, np.log(PRICES) + NOISE / 5, False),
        (PRICES, CLASSES, False),
    ],
)
def test_what_restates_a_target(y, cells, restates):
    sheet = Sheet.of("train.csv", pl.DataFrame({"x": cells}))
    assert bool(restated_label(sheet, "x", truth_from_array(y), np.arange(ROWS))) == restates


def test_a_feature_that_restates_the_target_is_stopped_unless_trusted(tmp_path):
    save(tmp_path, diagnosis=np.array(["benign", "malignant"])[Y])
    base = {"m": {"estimator": "lightgbm", "features": "diagnosis"}}
    with pytest.raises(OutfoldError, match="'diagnosis' gives away the label"):
        read(tmp_path, base)
    assert list(read(tmp_path, base, {"trusted_features": "diagnosis"}).train.metadata) == [
        "diagnosis"
    ]


def column(*cells):
    return Sheet.of("test.csv", pl.DataFrame({"x": list(cells) * 30}))


def test_categories_match_in_any_spelling_and_stop_in_other_words():
    feature = Feature.fit(column("F", "M", "1"), "x")
    assert (feature(column("f", "m", "1.0")) == feature(column("F", "M", "1"))).all()
    assert not feature(column("F", "M", "1", "other"))[3].any()
    for cells in (("female", "male", "1"), ("female", "M", "1"), ("",)):
        with pytest.raises(OutfoldError, match="where the training rows have"):
            feature(column(*cells))
    assert Feature.fit(column("F", "M"), "x", checked=False)(column("female")).sum() == 0


@pytest.mark.parametrize(("usual", "other"), [("512", "4000"), ("jpg", "png")])
def test_a_feature_that_was_constant_has_no_effect(usual, other):
    assert np.ptp(Feature.fit(column(usual), "x")(column(usual, other))) == 0


def test_a_huge_feature_is_refused():
    with pytest.raises(OutfoldError, match="row 2, column 'x': '1e45' is too large"):
        Feature.fit(column("1", "2"), "x")(column("1", "1e45"))


def test_categories_match_across_word_breaks_and_spellings_of_a_gap():
    feature = Feature.fit(column("left arm", "", "A+", "A-"), "x")
    assert (feature(column("Left_Arm", "NA", "a+", "a-")) == np.tile(np.eye(4), (30, 1))).all()


def test_many_categories_are_checked_too():
    feature = Feature.fit(column(*(f"site {n}" for n in range(40))), "x")
    feature(column("site 39", "site 7", "site 41"))
    with pytest.raises(OutfoldError, match="where the training rows have"):
        feature(column("s39", "s7"))


def test_a_column_that_begins_with_gaps_holds_numbers():
    sheet = Sheet.of("train.csv", pl.DataFrame({"x": [""] * 300 + list(map(str, range(50)))}))
    assert sheet.is_numeric("x") and not Feature.fit(sheet, "x").categories


def test_lesions_stay_whole_where_their_patient_is_unknown(tmp_path):
    lesions = np.arange(ROWS) // 3
    patients = [f"p{n // 2}" if n < 30 else "" for n in lesions]
    save(tmp_path, patient_id=patients, lesion_id=lesions, scan_id=np.arange(ROWS) % 6)
    recipes = (read(tmp_path), read(tmp_path, group="patient_id", ungrouped=[""]))
    for folds in (by_command(tmp_path), *(folds_in(data.fold_file) for data in recipes)):
        assert split_count(folds, lesions) == split_count(folds[:90], lesions[:90] // 2) == 0
        assert len(set(folds[90:])) > 1


@pytest.mark.slow
def test_an_export_holds_new_categories_to_those_that_its_estimator_learnt(tmp_path):
    part = np.where((NOISE > 1) ^ Y, "left arm", "")
    save(tmp_path, part=part)
    linear = {"estimator": "sklearn.linear_model:LogisticRegression", "features": "part"}
    read(tmp_path, {"m": linear}, k=2)
    outfold("export", tmp_path / "r.toml", "-o", tmp_path / "model", "--jobs", 1, "--from", "m")

    def predict(arm, gap):
        cells = np.where(part == "", gap, arm)
        pl.DataFrame({"id": IDS, "part": cells}).write_csv(tmp_path / "new.csv")
        return load(tmp_path / "model").predict(metadata=tmp_path / "new.csv")

    assert predict("Left_Arm", "NA").equals(predict("left arm", ""))
    with pytest.raises(OutfoldError, match="where the training rows have 'left arm'"):
        predict("upper limb", "")
