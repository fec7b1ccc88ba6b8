"""What a notebook without internet, or without TensorFlow, can do."""

import os
import subprocess
import sys
import zipfile

import pytest

import outfold
from ensemble.export.wheels import requirements, write_own_wheel
from tests.competition import read

OWN_MODEL = """
import numpy as np

def fit(rows, y, folder):
    np.save(folder / "mean.npy", y.mean(axis=0))

def predict(rows, folder):
    return np.tile(np.load(folder / "mean.npy"), (len(rows), 1))
"""


def names(required):
    return {each.partition(">")[0].partition("<")[0] for each in required}


@pytest.mark.parametrize("learner", ["linear", "xgboost"])
def test_an_export_asks_for_large_libraries_only_if_it_uses_them(competition, learner):
    competition.recipe["stack"] = {"learners": [learner], "choose": learner}
    competition.recipe["folds"] = {"k": 2}
    model = outfold.run(competition.save()).export(competition.folder / "model")
    required = names(requirements(model))
    assert {"polars", "numpy"} <= required
    assert required & {"tensorflow", "keras", "timm", "xgboost"} == {learner} - {"linear"}


def test_our_own_wheel_holds_all_three_packages(tmp_path):
    with zipfile.ZipFile(write_own_wheel(tmp_path, ["numpy>=2"])) as wheel:
        files = set(wheel.namelist())
    assert {"outfold/__init__.py", "oof/__init__.pyi", "ensemble/report/page.html"} <= files
    assert not any(name.endswith(".pyc") for name in files)


@pytest.mark.slow
def test_an_export_installs_and_predicts_with_no_index_and_no_tensorflow(competition):
    """In that same environment, a job with no Keras network runs from its recipe too."""
    c, environment = competition, competition.folder / "clean"
    (c.folder / "own.py").write_text(OWN_MODEL)
    c.recipe["base"]["own"], c.recipe["folds"] = {"module": "own"}, {"k": 2}
    c.recipe["stack"] = {"learners": ["lightgbm"], "choose": "lightgbm"}
    result = outfold.run(c.save())
    result.submit(c.folder / "expected.csv")
    result.export(c.folder / "model", offline=True)

    kept = {
        key: value for key, value in os.environ.items() if not key.startswith(("PYTHON", "PIP"))
    }
    offline = kept | {"HF_HUB_OFFLINE": "1", "PIP_CONFIG_FILE": os.devnull}

    def call(*command):
        return subprocess.run(command, cwd=c.folder, env=offline, check=True)

    call(sys.executable, "-m", "venv", "--without-pip", environment)
    python = environment / ("Scripts" if os.name == "nt" else "bin") / "python"
    install = ["install", "--no-index", "--find-links", "model/wheels", "--no-compile", "outfold"]
    call(sys.executable, "-m", "pip", "--python", python, *install)
    assert not list(environment.rglob("site-packages/tensorflow"))
    command, tables = python.with_name("outfold"), ["--table=a=test_a.csv", "--table=b=test_b.csv"]
    call(command, "predict", "model", *tables, "--sample=sample.csv", "-o", "predicted.csv")
    call(command, "submit", "recipe.toml", "--workdir=fresh", "-o", "again.csv")
    for name in ("predicted.csv", "again.csv"):
        assert read(c.folder / name).equals(read(c.folder / "expected.csv"))
