"""What every kind of base model promises. A new kind needs a line in CASES."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file

import ensemble
from ensemble.commands import actions
from ensemble.commands.opening import read_recipe
from ensemble.pipeline.options import Options
from ensemble.tasks.ordering import demo as flights
from ensemble.tasks.segmentation import demo as shapes
from oof.data import run_length
from oof.models.registry import MODELS, kind_name
from oof.store import checksums, walk
from oof.tables.masks import read_masks
from oof.tables.storage import VALUES, read_vectors
from tests.manual import blocks

FROZEN = {"network": "own_networks:filters", "size": 16, "epochs": 0}
TIMM = {"network": "timm/test_resnet", "size": 16, "epochs": 1, "weights": "tiny.safetensors"}
MODULE = {"module": "own_model"}
UNET = {"network": "unet", "size": 8, "depth": 1, "width": 2, "convolutions": 1, "epochs": 1}
SVM = {"estimator": "sklearn.svm:SVC", "embeddings": "frozen", "features": ["warmth", "place"]}
TAUGHT = {"pseudo_labels": "teacher"}
# The model named "it" is the one under test.
CASES = {
    "network": ("multilabel", {"it": FROZEN | {"epochs": 1}}),
    "frozen network": ("multilabel", {"it": FROZEN | {"refit": True}}),
    "timm network": ("multilabel", {"it": TIMM}),
    "module": ("multilabel", {"it": MODULE}),
    "booster": ("multilabel", {"it": {"estimator": "xgboost", "features": ["warmth", "place"]}}),
    "embeddings": ("multilabel", {"it": SVM, "frozen": FROZEN}),
    "kernel": ("multilabel", {"it": {"kernel": "rbf", "embeddings": "frozen"}, "frozen": FROZEN}),
    "student": ("multilabel", {"it": FROZEN | TAUGHT, "teacher": MODULE}),
    "table": ("multilabel", {"it": {"oof": "oof.csv", "test": "theirs.csv"}}),
    "unet": ("segmentation", {"it": UNET}),
    "mask module": ("segmentation", {"it": MODULE}),
    "mask student": ("segmentation", {"it": MODULE | TAUGHT, "teacher": MODULE}),
    "masks": ("segmentation", {"it": {"oof": "oof", "test": "theirs"}}),
    "pairs": ("ordering", {"it": {"pairs": "linear"}}),
}
QUICK = ("module", "table", "mask module", "mask student", "masks")
FITS = ("models", "stacks", "boards")


@pytest.fixture(scope="session")
def demos(tmp_path_factory):
    folders = {task: tmp_path_factory.mktemp(task) for task in ("segmentation", "ordering")}
    shapes.write_data(folders["segmentation"], train=24, test=4)
    sets = folders["ordering"]
    flights.Flights().write(sets / "train", range(1, 7), seed=1, shuffled=False)
    sample = flights.Flights().write(sets / "test", range(7, 9), seed=2, shuffled=True)
    sample.write_csv(sets / "sample_submission.csv")
    return folders


@pytest.fixture(
    params=[n if n in QUICK else pytest.param(n, marks=pytest.mark.slow) for n in CASES]
)
def case(request, project, demos):
    return set_up(request.param, project, demos)


def set_up(name, project, demos):
    (task, base), folder, rng = CASES[name], project.folder, np.random.default_rng(0)
    project.recipe["base"] = base
    project.recipe["stack"]["choose"] = "it"
    if base["it"] is TIMM:
        pytest.importorskip("torch").manual_seed(0)
        model = pytest.importorskip("timm").create_model("test_resnet")
        tensors = {name: tensor.numpy() for name, tensor in model.state_dict().items()}
        save_file(tensors, folder / TIMM["weights"])
    if task != "multilabel":
        shutil.rmtree(folder)
        shutil.copytree(demos[task], folder)
        (folder / "sample_submission.csv").rename(folder / "sample.csv")
        data = project.recipe["data"]
        del data["target"], data["metadata"]
        data["task"] = task
    if task == "ordering":
        project.recipe |= {"match": {"keypoints": 200, "patches": 8}, "stack": {"choose": "it"}}
        sets = sorted({file.stem[3:].partition("_")[0] for file in folder.glob("train/*")})
        project.write("train.csv", pd.DataFrame({"setId": sets, "day": "1 2 3 4 5"}))
    for labels, predictions in (("train.csv", "oof"), ("sample.csv", "theirs")):
        ids = project.read(labels).iloc[:, 0]
        if name == "table":
            values = pd.DataFrame(rng.random((len(ids), 3)), columns=["red", "green", "blue"])
            project.write(f"{predictions}.csv", values.assign(id=ids))
        elif name == "masks":
            (folder / predictions).mkdir()
            for id_ in ids:
                np.save(folder / predictions / id_, rng.random(shapes.SIZE))
    return project


def oof_of(job):
    folder = job.folder("it OOF")
    return read_vectors(folder) if (folder / VALUES).exists() else np.stack([*read_masks(folder)])


def test_every_kind_has_a_case(project):
    pytest.importorskip("timm")
    kinds = set()
    for task, base in CASES.values():
        project.recipe = {"data": {"task": task, "labels": "train.csv"}, "base": base}
        kinds.add(kind_name(read_recipe(Options(project.save()))[1].base["it"]))
    assert kinds == set(MODELS)


def test_a_folds_labels_do_not_reach_its_own_predictions(case):
    before = case.run()
    labels, held_out = case.read("train.csv"), before.shared.folds == 0
    other = {"multilabel": "red", "ordering": "5 4 3 2 1"}.get(before.task.name)
    ids = np.array(before.data.truth.ids)[held_out]
    labels.iloc[labels.iloc[:, 0].isin(ids), 1] = other or run_length.encode(
        np.tri(*shapes.SIZE) > 0
    )
    case.write("train.csv", labels)
    after = case.run("elsewhere")  # so that the fold is really fitted twice
    assert np.array_equal(oof_of(before)[held_out], oof_of(after)[held_out])
    changed = not np.array_equal(oof_of(before)[~held_out], oof_of(after)[~held_out])
    # With two folds, the other fold's student and its teacher both trained on these labels.
    assert changed == ("it" in after.recipe.trained)


def test_a_new_test_set_fits_nothing(case):
    def to_fit():
        job = case.open()
        return {stage.name for stage in walk(job.goals, job.store.has) if stage.kind in FITS}

    first, sample = case.run().submission(True), case.read("sample.csv")
    case.write("sample.csv", sample[::-1])
    assert not to_fit()
    assert case.run().submission(True).equals(first.reverse())
    case.write("sample.csv", sample[1:])
    # A student trains on the test rows, so it alone is fitted again.
    student = {"it fold 0", "it fold 1", "stack", "board"}
    assert to_fit() == (student if "teacher" in case.recipe["base"] else set())


def test_a_run_killed_in_any_stage_resumes_to_the_same_submission(case):
    expected = case.run("unbroken").submission(True)
    job = case.open()
    for stage in walk(job.goals, job.store.has):

        def dying(out, *needs, make=stage.make):
            make(out, *needs)
            for name in list(checksums(out))[-1:]:  # the last file is left half written
                (out / name).write_bytes((out / name).read_bytes()[:9])
            raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            job.store.build(replace(stage, make=dying))
        assert not job.store.has(stage)
        job.store.build(stage)
    assert job.submission(True).equals(expected)


def test_the_export_repeats_the_submission(case):
    job, folder = case.run(), case.folder
    submitted = job.submission(True)
    actions.export(job, folder / "model")
    shutil.rmtree(job.store.root)
    given = {"metadata": list(folder.glob("test.csv")), "ids": job.data.test_ids}
    if "it" in job.recipe.imported:
        given["tables"] = {"it": next(folder.glob("theirs*"))}
    made = ensemble.load(folder / "model").predict(folder / "test", probabilities=True, **given)
    assert made[:, 0].equals(submitted[:, 0])
    np.testing.assert_allclose(made[:, 1:], submitted[:, 1:], atol=1e-5)


def test_the_architecture_pages_kind_needs_only_its_registry_line(project, monkeypatch):
    monkeypatch.setitem(MODELS, "prior", None)  # so that it is removed afterwards
    exec(blocks("architecture.md", "python")[0], {"__name__": __name__})
    project.recipe["base"] = {"it": {"prior": 1e9}}
    project.recipe["stack"]["choose"] = "it"
    actions.export(project.run(), project.folder / "model")
    made = ensemble.load(project.folder / "model").predict(ids=["new"], probabilities=True)
    assert made.row(0) == pytest.approx(("new", 0.5, 0.5, 0.5))
