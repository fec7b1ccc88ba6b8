"""What each released format stored must open in every later release.

A folder under tests/stored is never made again: a new format adds a new one. Its data is simulated.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

from ensemble.export import model
from oof import store
from tests.competition import outfold, read

STORED = Path(__file__).parent / "stored"


@pytest.fixture(params=sorted(STORED.iterdir()), ids=lambda folder: folder.name)
def example(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "example")


def assert_as_stored(example):
    made, stored = read(example / "out.csv"), read(example / "expected.csv")
    assert (list(made), list(made.iloc[:, 0])) == (list(stored), list(stored.iloc[:, 0]))
    np.testing.assert_allclose(
        made.iloc[:, 1:].astype(float), stored.iloc[:, 1:].astype(float), atol=1e-3
    )


def test_the_current_formats_have_an_example():
    assert (STORED / f"work{store.FORMAT}-export{model.FORMAT}").is_dir()


def test_a_stored_work_folder_is_used_as_it_is(example):
    options = (example / "recipe.toml", "--workdir", example / "work")
    assert outfold("run", *options, "--dry-run").stdout == "Everything is up to date.\n"
    outfold("submit", *options, "--probabilities", "-o", example / "out.csv")
    assert_as_stored(example)
    assert outfold("ledger", example / "recipe.toml").stdout.count(".csv") == 2


def test_a_stored_export_predicts(example):
    given = ["--images", example / "test"]
    given += [f"--table=a={table}" for table in example.glob("test_a.csv")]
    outfold("predict", example / "export", *given, "--probabilities", "-o", example / "out.csv")
    assert_as_stored(example)
