import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.kills import kill_and_resume, stage_bytes
from tests.competition import COMMAND, Competition, outfold, refusal

ENDLESS_STACKER = """
import os, pathlib, time
from sklearn.linear_model import Ridge

class Endless(Ridge):
    def fit(self, x, y):
        pathlib.Path(__file__).with_name(f"fitting-{os.getpid()}").touch()
        time.sleep(1000)
"""


@pytest.mark.slow
def test_kills_at_random_moments_change_nothing(own_job):
    assert kill_and_resume(own_job.save(), 2, ["--jobs", "1"]).total() == 2


@pytest.mark.slow
def test_results_do_not_depend_on_jobs_or_on_a_second_run(competition, tmp_path):
    del competition.recipe["stack"]
    outfold("run", recipe := competition.save(), "--jobs", 1, "--workdir", tmp_path / "one")
    both = [
        subprocess.Popen([*COMMAND, "run", recipe, "--workdir", tmp_path / "two"]) for _ in "ab"
    ]
    assert [process.wait() for process in both] == [0, 0]
    assert stage_bytes(tmp_path / "one") == stage_bytes(tmp_path / "two")


def test_a_full_disk_loses_nothing(tmp_path, monkeypatch):
    broken, whole = Competition(tmp_path / "broken"), Competition(tmp_path / "whole")
    save = np.save

    def fill_the_disk(path, array):
        if "boards" not in str(path):
            return save(path, array)
        Path(path).write_bytes(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))

    with monkeypatch.context() as patch:
        patch.setattr(np, "save", fill_the_disk)
        broken.recipe["stack"]["learners"] = whole.recipe["stack"]["learners"] = []
        assert "No space left on device" in broken.refusal()
    assert broken.stale() == "would run board: not made yet\nwould run predictions: not made yet\n"
    assert broken.submit().equals(whole.submit())


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_workers_end_with_the_run_even_without_psutil_or_pgrep(own_job, how):
    (slim := own_job.folder / "slim").mkdir()
    (slim / "psutil.py").write_text("raise ImportError")
    own_job.recipe["base"]["mine"]["params"] = {"seconds": 1000}
    paths = os.pathsep.join([str(slim), *sys.path])
    run, worker = own_job.start("--jobs", "1", PYTHONPATH=paths, PATH=str(slim))
    run.send_signal(how)
    said = run.communicate(timeout=30)[1]
    own_job.wait_until_ended(worker)
    assert "Traceback" not in said
    assert how == signal.SIGKILL or (run.returncode, "Stopped" in said) == (130, True)


@pytest.mark.slow
def test_ctrl_c_does_not_wait_for_a_stacker(own_job):
    (own_job.folder / "endless.py").write_text(ENDLESS_STACKER)
    own_job.recipe["base"] = {"a": {"oof": "oof_a.csv"}}
    own_job.recipe["stack"]["learners"] = ["endless:Endless"]
    run, _ = own_job.start()
    run.send_signal(signal.SIGINT)
    assert run.wait(30) == 130


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_missing_openmp_is_found_before_any_work(competition, monkeypatch, library):
    (broken := competition.folder / "broken").mkdir()
    (broken / f"{library}.py").write_text("raise OSError('libgomp.so.1: no such file')")
    monkeypatch.syspath_prepend(broken)
    monkeypatch.delitem(sys.modules, library, raising=False)
    competition.recipe["stack"]["learners"] = [library]
    assert "brew install libomp" in competition.refusal()
    assert not list(competition.folder.glob("outfold-work/oof/*"))


def test_a_recipe_in_a_read_only_folder_runs_with_workdir(tmp_path, monkeypatch):
    c, work = Competition(tmp_path / "input", rows=60), ("--workdir", tmp_path / "work")
    recipe, before = c.save(), set(c.folder.iterdir())
    # Permissions do not bind root, as whom tests may run.
    monkeypatch.setattr(os, "access", lambda path, mode: (mode, Path(path)) != (os.W_OK, c.folder))
    assert "--workdir" in refusal("run", recipe)
    assert "name another with -o" in refusal("report", recipe, *work)
    for _ in range(2):
        outfold("submit", recipe, "-o", tmp_path / "out.csv", *work)
    assert outfold("ledger", recipe, *work).stdout.count("out.csv") == 2
    assert set(c.folder.iterdir()) == before


def test_quoted_globs_stay_globs_on_windows(tmp_path, monkeypatch, capsys):
    from ensemble.cli import main

    for name in ("a.toml", "b.toml"):
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["outfold", "ledger", "*.toml"])
    monkeypatch.setattr("click.core.os", type("os", (), vars(os) | {"name": "nt"}))
    with pytest.raises(SystemExit):
        main()
    assert "'*.toml' does not exist" in capsys.readouterr().err


def test_the_demo_keeps_edited_data_when_its_recipe_is_gone(tmp_path, monkeypatch):
    def write_data(folder):
        for name in ("train.csv", "folds.csv"):
            (folder / name).write_text("the demo's")

    monkeypatch.setattr("ensemble.tasks.tables.demo.write_data", write_data)
    (tmp_path / ".outfold-demo-multilabel").touch()
    (tmp_path / "train.csv").write_text("my edits")
    refusal("demo", tmp_path)
    assert (tmp_path / "train.csv").read_text() == "my edits"
    assert (tmp_path / "folds.csv").read_text() == "the demo's"
