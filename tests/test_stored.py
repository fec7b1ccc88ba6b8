"""What each released format stored must open in every later release.

A folder under tests/stored is never made again: a new format adds a new one. Its data is simulated.
"""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from ensemble.export import folder
from oof import store
from tests.competition import outfold, read

STORED = Path(__file__).parent / "stored"

TRAINING = re.compile(r"would run net fold \d+:")


@pytest.fixture(params=sorted(STORED.iterdir()), ids=lambda path: path.name)
def example(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "example")


def assert_as_stored(example, expected="expected.csv"):
    made, stored = read(example / "out.csv"), read(example / expected)
    assert (list(made), list(made.iloc[:, 0])) == (list(stored), list(stored.iloc[:, 0]))
    np.testing.assert_allclose(
        made.iloc[:, 1:].astype(float), stored.iloc[:, 1:].astype(float), atol=1e-3
    )


def snapshots(example):
    """Keras writes the time into each, so one that is trained again differs."""
    return sorted(file.read_bytes() for file in example.glob("work/*/*/snapshot-*"))


def test_the_current_formats_have_an_example():
    assert (STORED / f"work{store.FORMAT}-export{folder.FORMAT}").is_dir()


@pytest.mark.slow
def test_a_stored_work_folder_trains_no_network_again(example):
    options = (example / "recipe.toml", "--workdir", example / "work")
    trained = snapshots(example)
    assert not TRAINING.search(outfold("run", *options, "--dry-run").stdout)
    outfold("clean", *options, "--yes")
    # A later release fits the second level anew, so it is the network that must predict alike.
    choice, expected = (["--from", "net"], "expected-net.csv") if trained else ([], "expected.csv")
    outfold("submit", *options, *choice, "--probabilities", "-o", example / "out.csv")
    assert snapshots(example) == trained
    assert_as_stored(example, expected)
    assert outfold("ledger", example / "recipe.toml").stdout.count(".csv") == 2


@pytest.mark.slow
def test_a_stored_network_is_found_after_the_test_set_changed(tmp_path):
    example = shutil.copytree(STORED / "work1-export1", tmp_path / "example")
    sample, trained = read(example / "sample.csv"), snapshots(example)
    sample[:0:-1].to_csv(example / "sample.csv", index=False)
    outfold("run", example / "recipe.toml", "--workdir", example / "work")
    assert snapshots(example) == trained


def test_a_stored_export_predicts(example):
    given = ["--images", example / "test"]
    given += [f"--table=a={table}" for table in example.glob("test_a.csv")]
    outfold("predict", example / "export", *given, "--probabilities", "-o", example / "out.csv")
    assert_as_stored(example)
