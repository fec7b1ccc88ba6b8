"""Which rows reach a fit: outside data, the fold -1, pseudo-labels, all rows, several images."""

import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

import ensemble
from ensemble.commands import actions
from oof.folds.splits import Split
from oof.tables.storage import read_vectors
from tests.competition import refusal
from tests.models import own_model

SPY = {"spy": {"module": "spy"}}
Y = ["y0", "y1", "y2"]


@given(st.lists(st.tuples(st.integers(-1, 1), st.integers(0, 9), st.integers(0, 9)), min_size=1))
def test_a_row_that_only_trains_stays_out_if_anything_links_it_to_the_fold(rows):
    folds, groups, images = np.array(rows).T
    every = np.arange(len(folds))
    split = Split.holding_out(0, folds, [(every, groups), (every, images)])
    linked = ((groups[:, None] == groups) | (images[:, None] == images)) & (folds != 1)
    parts = connected_components(linked & (folds != 1)[:, None])[1]
    assert (split.train == ~np.isin(parts, parts[folds == 0])).all()
    assert (split.scored == (folds == 0)).all()


def test_outside_rows_train_every_fold_but_that_of_their_group_or_image(project, trained_on):
    project.write("train.csv", project.read("train.csv").assign(patient=np.arange(80) // 2))
    extra = project.paint("old", ["row00", "kin", "twin", "free"], 2)
    shutil.copy(project.folder / "train/row79.png", project.folder / "old/twin.png")
    project.write("old.csv", extra.assign(patient=[100, 0, 101, 102], tags="red"))
    project.recipe |= {"base": SPY, "extra": {"old": {"labels": "old.csv", "images": "old"}}}
    project.recipe["folds"]["group"] = "patient"
    job = project.run()
    assert job.board().rows == 80
    for fold in (0, 1):
        rows, held_out = trained_on(job, fold), job.shared.folds == fold
        outside = {id_ for id_ in rows.index if id_.startswith("old/")}
        kept_out = {"old/kin"} if held_out[0] else set()
        kept_out |= {"old/twin"} if held_out[79] else set()
        assert outside == {"old/row00", "old/kin", "old/twin", "old/free"} - kept_out
        assert rows.loc["old/free", Y].tolist() == [0, 0, 1]  # blue, green, red
        assert rows.loc["old/row00", "path"].endswith("old/row00.png")


def test_the_fold_minus_one_trains_and_is_never_scored(project, trained_on):
    ids, folds = project.read("train.csv")["id"], np.arange(80) % 3 - 1
    project.write("folds.csv", pd.DataFrame({"id": ids, "fold": folds}))
    project.recipe |= {"base": SPY, "folds": {"file": "folds.csv"}}
    job = project.run()
    assert job.shared.truth.ids == list(ids[folds >= 0])
    for fold in (0, 1):
        assert set(trained_on(job, fold).index) == set(ids[folds != fold])


def test_a_student_learns_from_its_own_folds_teachers(project, trained_on):
    project.recipe["base"] = {
        "spy": {"module": "spy", "pseudo_labels": ["a", "b"], "refit": True},
        "a": {"module": "own_model"},
        "b": {"module": "own_model", "params": {"ridge": 5}},
    }
    job = project.run()

    def taught(fold):
        stages = (job.data.plans[name].fit_tests[fold] for name in "ab")
        return np.mean([read_vectors(job.store.folder(stage)) for stage in stages], axis=0)

    for fold, expected in ((0, taught(0)), (1, taught(1)), (None, (taught(0) + taught(1)) / 2)):
        labelled = trained_on(job, fold).filter(like="test/", axis=0)
        assert list(labelled.index) == [f"test/new{n}" for n in range(8)]
        np.testing.assert_allclose(labelled[Y], expected, atol=1e-6)
    assert np.abs(taught(0) - taught(1)).max() > 0.01


@pytest.mark.parametrize(
    ("teacher", "message"),
    [
        ({"oof": "a.csv", "test": "b.csv"}, "know every fold's labels"),
        ({"module": "spy", "folds": 0}, "does not train fold 1"),
        ({"module": "spy", "pseudo_labels": "student"}, "go in a circle"),
    ],
)
def test_a_teacher_that_would_leak_or_cannot_teach_is_refused(project, teacher, message):
    student = {"module": "spy", "pseudo_labels": "teacher"}
    project.recipe["base"] = {"teacher": teacher, "student": student}
    assert message in refusal("run", project.save())


def test_the_fit_on_all_rows_predicts_the_test_rows_alone(project):
    project.recipe["base"] = {"spy": {"module": "spy", "refit": True}}
    project.write("folds.csv", project.read("train.csv")[["id"]].assign(fold=[0] * 20 + [1] * 60))
    project.recipe["folds"] = {"file": "folds.csv"}
    job = project.run()
    expected = np.tile(job.data.truth.y.mean(axis=0), (8, 1))
    np.testing.assert_allclose(read_vectors(job.folder("spy test")), expected, atol=1e-6)


@pytest.fixture
def albums(project):
    """Two photos for each id."""
    for name in ("train.csv", "test.csv"):
        rows = project.read(name).rename(columns={"id": "photo"})
        rows["id"] = name[:2] + pd.Series(np.arange(len(rows)) // 2).astype(str)
        if "tags" in rows:
            rows["tags"] = rows.groupby("id")["tags"].transform("first")
        project.write(name, rows[::-1])
    del project.recipe["data"]["sample_submission"]
    project.recipe["data"] |= {"id": "id", "image": "photo"}
    booster = {"estimator": "lightgbm", "features": ["warmth", "place"]}
    project.recipe["base"] = {"own": {"module": "own_model"}, "booster": booster}
    return project


@pytest.mark.slow
def test_a_rows_images_are_pooled(albums):
    job, folder = albums.run(), albums.folder
    assert (job.board().rows, sorted(job.data.test_ids)) == (40, ["te0", "te1", "te2", "te3"])
    plan = job.data.plans["own"]
    photos = pd.DataFrame({"path": [folder / f"test/new{n}.png" for n in range(8)]})
    each = own_model.predict(photos, job.store.folder(plan.fits[0]) / "saved")
    pooled = read_vectors(job.store.folder(plan.fit_tests[0]))
    np.testing.assert_allclose(pooled, (each[::2] + each[1::2]) / 2, atol=1e-6)

    actions.export(job, folder / "model")
    model, submitted = ensemble.load(folder / "model"), job.submission(True).sort("id")
    made = model.predict(folder / "test", metadata=folder / "test.csv", probabilities=True)
    np.testing.assert_allclose(made.sort("id")[:, 1:], submitted[:, 1:], atol=1e-6)


def test_an_ids_rows_must_agree_on_the_target(albums):
    rows = albums.read("train.csv")
    albums.write("train.csv", rows.assign(tags=["red", "blue", *rows["tags"][2:]]))
    problem = "line 3, column 'tags': the id 'tr39' has another value on line 2"
    assert problem in refusal("run", albums.save())


@pytest.mark.parametrize("reads_images", [True, False])
def test_outside_rows_stay_out_by_a_found_group_or_without_images_by_id(
    project, trained_on, reads_images
):
    project.write("train.csv", project.read("train.csv").assign(patient_id=np.arange(80) // 2))
    extra = project.paint("old", ["row79", "kin", "free"], 2)
    project.write("old.csv", extra.assign(patient_id=[100, 0, 102], tags="red"))
    project.recipe |= {"base": SPY, "extra": {"old": {"labels": "old.csv", "images": "old"}}}
    if not reads_images:
        del project.recipe["data"]["images"], project.recipe["extra"]["old"]["images"]
    job = project.run()
    for fold in (0, 1):
        rows, held_out = trained_on(job, fold).index, job.shared.folds == fold
        assert ("old/kin" in rows) == (not held_out[0])
        assert ("old/row79" in rows) == (reads_images or not held_out[79])
        assert "old/free" in rows


def test_outside_target_columns_go_by_name(project, trained_on):
    project.write("old.csv", project.paint("old", ["x"], 2).assign(RED=1, GREEN=0, BLUE=0, teal=0))
    extra = {"labels": "old.csv", "images": "old", "target": ["RED", "GREEN", "BLUE"]}
    project.recipe |= {"base": SPY, "extra": {"old": extra}}
    assert trained_on(project.run(), 0).loc["old/x", Y].tolist() == [0, 0, 1]  # blue, green, red
    extra["target"] = ["RED", "GREEN", "teal"]
    assert "'RED' stands in another label's place" in refusal("run", project.save())


def test_the_unit_of_the_weights_changes_no_prediction(project):
    linear = {"estimator": "sklearn.linear_model:LogisticRegression", "features": "warmth"}
    project.recipe["base"] = {"teacher": linear, "spy": SPY["spy"] | {"pseudo_labels": "teacher"}}
    project.recipe["data"] |= {"weight": "w", "label_weights": {"red": 0}}
    made = []
    for unit in (1e-4, 1e3):
        weights = unit * (1 + np.arange(80) % 3)
        project.write("train.csv", project.read("train.csv").assign(w=weights))
        job = project.run()
        made.append([read_vectors(job.folder(f"{name} test")) for name in ("teacher", "spy")])
    np.testing.assert_allclose(*made, atol=1e-4)
    assert made[0][0][:, 2].std() > 0.1  # a tag that is not scored is still learnt


def test_an_export_fills_a_sample_that_repeats_an_id(project):
    project.write("sample.csv", project.read("sample.csv").iloc[[0, 1, 0, *range(2, 8)]])
    project.recipe["base"] = {"own": {"module": "own_model"}}
    job, folder = project.run(), project.folder
    actions.export(job, folder / "model")
    model, ids = ensemble.load(folder / "model"), job.data.test_ids
    made = model.predict(folder / "test", None, folder / "test.csv", ids, probabilities=True)
    np.testing.assert_allclose(made[:, 1:], job.submission(True)[:, 1:], atol=1e-6)
