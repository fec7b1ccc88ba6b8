import pytest
from click.testing import CliRunner

from ensemble.cli import main
from oof.errors import OutfoldError
from oof.tables.storage import read_vectors
from tests.manual import blocks

FIT = "import numpy as np, pandas as pd\ndef fit(rows, y, folder): pass\n"


def with_module(project, source):
    name = f"model_{abs(hash(source))}"
    (project.folder / f"{name}.py").write_text(source)
    project.recipe["base"] = {"mine": {"module": name}}
    return project


def test_it_sees_the_columns_that_every_row_has_and_no_target(project, trained_on):
    project.write("train.csv", project.read("train.csv").assign(hindsight=range(80)))
    project.recipe["base"] = {
        "spy": {"module": "spy"},
        "few": {"module": "spy", "features": "place"},
    }
    job = project.run()
    assert list(trained_on(job, 0))[:-3] == ["path", "warmth", "place"]
    assert list(trained_on(job, 0, "few"))[:-3] == ["path", "place"]
    project.recipe["base"]["few"]["features"] = "Tags"
    with pytest.raises(OutfoldError, match="'Tags' is the target"):
        project.open()


def test_a_frames_columns_go_by_name(project):
    frame = "pd.DataFrame({'red': .1, 'blue': .2, 'green': .3}, rows.index)"
    job = with_module(project, f"{FIT}def predict(rows, folder): return {frame}").run()
    assert job.data.truth.labels == ("blue", "green", "red")
    assert read_vectors(job.folder("mine test"))[0] == pytest.approx([0.2, 0.3, 0.1])


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ("np.zeros((len(rows), 2))", r"the shape \(40, 2\); return \(40, 3\)"),
        ("np.full((len(rows), 3), -2.)", "not logits"),
        ("np.full((len(rows), 3), np.nan)", "NaN"),
        ("'cat'", "no array of numbers"),
    ],
)
def test_unusable_predictions_are_refused(project, returned, message):
    with pytest.raises(OutfoldError, match=message):
        with_module(project, f"{FIT}def predict(rows, folder): return {returned}").run()


def test_a_missing_module_or_function_is_named(project):
    with pytest.raises(OutfoldError, match="no function 'predict'"):
        with_module(project, FIT).run()
    project.recipe["base"]["mine"]["module"] = "absent"
    with pytest.raises(OutfoldError, match=r"put absent\.py beside the recipe"):
        project.run()


@pytest.mark.slow
def test_its_error_shows_its_traceback_and_not_ours(project):
    source = "def helper():\n    return 1 / 0\ndef fit(rows, y, folder):\n    helper()\n"
    recipe = with_module(project, f"{source}predict = fit\n").save()
    result = CliRunner().invoke(main, ["run", str(recipe)], catch_exceptions=False)
    files = [line for line in result.stderr.splitlines() if line.startswith("  File")]
    assert result.exit_code == 1
    assert [line.rpartition(", in ")[2] for line in files] == ["fit", "helper"]
    assert result.stderr.endswith("ZeroDivisionError: division by zero\n")


def test_the_manuals_module_runs(project):
    with_module(project, blocks("models.md", "python")[0])
    project.recipe["base"]["mine"]["params"] = {"depth": 3}
    job = project.run()
    prior = job.data.truth.y[job.shared.folds == 1].mean(axis=0)
    assert read_vectors(job.folder("mine OOF"))[job.shared.folds == 0][0] == pytest.approx(prior)


def test_a_frames_rows_go_by_id_and_its_columns_by_class(project):
    project.recipe["data"] |= {"task": "binary", "target": "place"}
    del project.recipe["data"]["sample_submission"]
    town = "rows['id'].str[-1].astype(int) / 10"
    frame = f"rows[['id']].assign(town={town}, field=1 - {town})[::-1]"
    job = with_module(project, f"{FIT}def predict(rows, folder): return {frame}").run()
    assert job.data.truth.classes == ("field", "town")
    assert read_vectors(job.folder("mine test"))[:3, 0] == pytest.approx([0, 0.1, 0.2])


def test_the_weights_of_classes_reach_it_as_those_of_rows(project):
    data = {"task": "multiclass", "target": "place", "label_weights": {"town": 3}}
    project.recipe["data"] |= data
    del project.recipe["data"]["sample_submission"]
    project.recipe["base"] = {"spy": {"module": "spy", "refit": True}}
    job = project.run()
    counts = job.data.truth.y.sum(axis=0) * [1, 3]
    assert read_vectors(job.folder("spy test"))[0] == pytest.approx(counts / counts.sum())
