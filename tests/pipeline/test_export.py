import shutil
import subprocess

import numpy as np
import pytest
from scipy.special import expit, logit

import ensemble
from oof import OutfoldError
from tests.competition import COMMAND, Competition, outfold, read, refusal


def exported(c, *options):
    outfold("export", c.save(), "-o", c.folder / "model", *options)
    shutil.rmtree(c.folder / "outfold-work")
    (c.folder / "train.csv").unlink()
    return c.folder / "model"


@pytest.mark.parametrize("task", ["multilabel", "multiclass", "regression"])
def test_an_export_reproduces_the_submission(tmp_path, task):
    c = Competition(tmp_path, task)
    c.recipe["stack"] = {"learners": ["lightgbm", "xgboost", "mlp", "linear"], "choose": "stack"}
    c.recipe["base"]["public"] = {"test": "test_b.csv", "weight": 0.1}
    c.recipe["folds"] = {"k": 2}
    p, submission = c.probabilities(), c.submit()
    model = exported(c)
    files = {"a": "test_a.csv", "b": "test_b.csv", "public": "test_b.csv"}
    tables = [
        part for name, file in files.items() for part in ("--table", f"{name}={tmp_path / file}")
    ]
    outfold("predict", model, *tables, "-o", tmp_path / "again.csv")
    assert read(tmp_path / "again.csv").equals(submission)
    one = {"a": c.test["a"][5:6], "b": c.test["b"][5:6].set_index("id"), "public": c.test["b"]}
    row = ensemble.load(model).predict(tables=one, probabilities=True)
    assert row["id"].to_list() == ["new5"]
    np.testing.assert_allclose(row.drop("id").to_numpy(), p[5:6], rtol=1e-5)
    assert {file.suffix for file in model.rglob("*.*")} <= {".json", ".txt", ".npy", ".npz"}


@pytest.mark.parametrize("foreign", [False, True])
def test_each_entry_of_the_board_is_exported_as_it_is_submitted(competition, foreign):
    c = competition
    c.recipe |= {"stack": {"learners": ["mlp", "linear"]}, "folds": {"k": 2}}
    if foreign:
        c.write("oof_b.csv", c.oof["b"].assign(fold=c.folds))
    names = list(c.board())
    assert ("merged" in names) == foreign
    for name in names:
        outfold("export", c.save(), "--from", name, "-o", c.folder / name)
        made = ensemble.load(c.folder / name).predict(tables=c.test, probabilities=True)
        np.testing.assert_allclose(made.drop("id"), c.probabilities("--from", name), rtol=1e-5)


CONSTANT_MODEL = """
def fit(rows, y, folder):
    (folder / "nothing.txt").touch()

def predict(rows, folder):
    return [[{}]] * len(rows)
"""
OWN_LEARNER = """
import numpy as np
from oof.learners.per_label import PerLabel

class Shift(PerLabel):
    rate: float = 1

    def fit_label(self, examples, seed):
        return np.ones(1)

    def correct_label(self, model, x, offset):
        return np.repeat(self.rate * model, len(x))
"""


@pytest.mark.slow
@pytest.mark.parametrize("learner", ["sklearn.naive_bayes:GaussianNB", "own_learner:Shift"])
def test_an_outside_or_own_learner_is_exported(competition, learner):
    c, name = competition, learner.rpartition(":")[2]
    (c.folder / "own_learner.py").write_text(OWN_LEARNER)
    settings = {learner: {"rate": 3}} if name == "Shift" else {}
    c.recipe["stack"] = {"learners": [learner], "choose": name, "settings": settings}
    submitted = c.probabilities()
    if name == "Shift":
        np.testing.assert_allclose(
            submitted, expit(logit(c.probabilities("--from", "blend")) + 3), atol=1e-4
        )
    outfold("export", c.save(), "-o", c.folder / "model")
    (c.folder / "own_learner.py").unlink()
    tables = [f"--table={table}={c.folder}/test_{table}.csv" for table in "ab"]
    command = [*COMMAND, "predict", c.folder / "model", *tables, "--probabilities"]
    subprocess.run([*command, "-o", c.folder / "again.csv"], check=True)
    again = read(c.folder / "again.csv").iloc[:, 1:].astype(float)
    np.testing.assert_allclose(again, submitted, atol=1e-6)


def test_the_chosen_tables_can_be_stacked_on(competition):
    c = competition
    expected, score = c.probabilities("--from", "stack"), c.board()["stack"]["loss"]
    outfold("tables", c.save(), "--from", "stack", "-o", c.folder / "level2")
    c.recipe["base"] = {"earlier": {"oof": "level2/oof.csv", "test": "level2/test.csv"}}
    entry = c.board()["earlier"]
    assert (entry["status"], entry["loss"]) == ("verified", pytest.approx(score))
    np.testing.assert_allclose(c.probabilities("--from", "earlier"), expected, atol=1e-6)


@pytest.mark.slow
def test_stray_files_and_a_namesake_module_change_no_prediction(tmp_path):
    opened = {}
    for value in (0.25, 0.75):
        c = Competition(tmp_path / str(value), "binary", ("yes",))
        (c.folder / "own.py").write_text(CONSTANT_MODEL.format(value))
        c.recipe |= {"base": {"own": {"module": "own"}}, "folds": {"k": 2}}
        model = exported(c, "--set", "stack.learners=[]", "--from", "own", "--jobs", 1)
        for file in list(model.rglob("*")):
            file.with_name(f"._{file.name}").write_text("left by a Mac")
        opened[value] = ensemble.load(model)
    for value, model in opened.items():
        assert model.predict(ids=["new"], probabilities=True).row(0) == ("new", value)


def test_a_table_that_the_prediction_does_not_need_is_not_asked_for(competition):
    c = competition
    c.recipe["folds"] = {"k": 2}
    expected = c.probabilities("--from", "b")
    model = ensemble.load(exported(c, "--from", "b"))
    for tables in (c.test, {"b": c.test["b"]}):
        made = model.predict(tables=tables, probabilities=True)
        np.testing.assert_allclose(made.drop("id"), expected, rtol=1e-5)


def test_a_damaged_newer_or_ill_fed_export_is_refused(competition):
    assert "already exists" in refusal("export", competition.save(), "-o", competition.folder)
    model = exported(competition)
    with pytest.raises(OutfoldError, match="takes the tables 'a', 'b'"):
        ensemble.load(model).predict(tables={"a": competition.test["a"]})
    for file in sorted(model.rglob("*.*")):
        whole = file.read_bytes()
        for damage in (lambda: file.write_bytes(whole[: len(whole) // 2]), file.unlink):  # noqa: B023
            damage()
            with pytest.raises(OutfoldError, match=f"{file.name}' missing or damaged"):
                ensemble.load(model)
        file.write_bytes(whole)
    (model / "export.json").write_text('{"format": 3}')
    with pytest.raises(OutfoldError, match="format 3"):
        ensemble.load(model)
