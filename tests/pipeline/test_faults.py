import errno
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from benchmarks.kills import kill_and_resume, second_level_bytes
from ensemble.pipeline.cluster import check_workers
from oof import OutfoldError
from tests.competition import COMMAND, Competition, outfold

SLOW_ESTIMATOR = """
import os, pathlib, time
from sklearn.naive_bayes import GaussianNB

class Slow(GaussianNB):
    def fit(self, x, y):
        pathlib.Path(__file__).with_name(f"fitting-{os.getpid()}").touch()
        time.sleep(0.03)
        return super().fit(x, y)
"""
SLEEPING_RUN = """
import os, pathlib, sys, time
from ensemble.pipeline import runner, workers
from oof.store import Stage, Store

root = pathlib.Path(sys.argv[1])
def make(out):
    (root / f"pid-{os.getpid()}").touch()
    time.sleep(100)
runner.run([Stage("s", "s", 1, {}, make, heavy=True)], Store(root), workers.Workers(root))
"""


def wait_for(condition, seconds=90):
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end
        time.sleep(0.02)
    return result


def test_kills_at_random_moments_change_nothing(competition):
    competition.recipe["stack"]["learners"] = ["linear", "mlp"]
    assert kill_and_resume(competition.save(), kills=4) == 4


def test_results_do_not_depend_on_jobs_or_on_a_second_run(competition, tmp_path):
    del competition.recipe["stack"]
    outfold("run", recipe := competition.save(), "--jobs", 1, "--workdir", tmp_path / "one")
    both = [
        subprocess.Popen([*COMMAND, "run", recipe, "--workdir", tmp_path / "two"]) for _ in "ab"
    ]
    assert [process.wait() for process in both] == [0, 0]
    assert second_level_bytes(tmp_path / "one") == second_level_bytes(tmp_path / "two")


def test_a_full_disk_loses_nothing(tmp_path, monkeypatch):
    broken, whole = Competition(tmp_path / "broken"), Competition(tmp_path / "whole")

    def fill_the_disk(path, array):
        Path(path).write_bytes(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))

    with monkeypatch.context() as patch:
        patch.setattr("ensemble.pipeline.job.np", SimpleNamespace(save=fill_the_disk))
        broken.recipe["stack"]["learners"] = whole.recipe["stack"]["learners"] = []
        assert "No space left on device" in broken.refusal()
    assert broken.stale() == "would run board: not made yet\nwould run predictions: not made yet\n"
    assert broken.submit().equals(whole.submit())


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_workers_end_with_the_run(tmp_path, how):
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job ignores it
    run = subprocess.Popen([sys.executable, "-c", SLEEPING_RUN, tmp_path], preexec_fn=listen)
    worker = psutil.Process(int(wait_for(lambda: list(tmp_path.glob("pid-*")))[0].name[4:]))
    run.send_signal(how)
    assert run.wait(30)
    wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE, 10)


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture
def cluster(tmp_path):
    address, dask = free_address(), [sys.executable, "-m", "dask"]
    local = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [
        *dask,
        "worker",
        address,
        "--host",
        "127.0.0.1",
        "--no-nanny",
        "--nthreads",
        "1",
        *local,
    ]
    commands = ([*dask, "scheduler", "--host", address, *local], worker, worker)
    processes = [subprocess.Popen(command, cwd=tmp_path.parent) for command in commands]
    try:
        from distributed import Client

        with Client(address, timeout=90) as client:
            client.wait_for_workers(2, timeout=90)
            yield address, client, processes[1]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_dask_gives_the_same_bytes_though_a_worker_is_killed(competition, cluster):
    c, (address, client, victim) = competition, cluster
    (c.folder / "slow.py").write_text(SLOW_ESTIMATOR)
    c.recipe["stack"]["learners"] = ["slow:Slow", "lightgbm", "xgboost", "mlp"]
    run = subprocess.Popen(
        [*COMMAND, "run", c.save(), "--scheduler", address, "--workdir", c.folder / "far"]
    )
    wait_for((c.folder / f"fitting-{victim.pid}").exists)
    victim.kill()
    assert run.wait(120) == 0
    c.submit("--workdir", c.folder / "near")
    assert second_level_bytes(c.folder / "far") == second_level_bytes(c.folder / "near")

    # A relative folder means another place to the worker, as an unshared one would.
    with pytest.MonkeyPatch.context() as patch, pytest.raises(OutfoldError, match="cannot see"):
        patch.chdir(c.folder)
        check_workers(client, Path("far"))


def test_a_missing_scheduler_is_a_clear_error(competition, monkeypatch):
    monkeypatch.setattr("ensemble.pipeline.cluster.CONNECT_SECONDS", 1)
    assert "no scheduler answers" in competition.refusal("--scheduler", free_address())


def test_dask_trains_networks(cluster, tmp_path):
    example = shutil.copytree(Path(__file__).parents[1] / "stored/work1-export1", tmp_path / "job")
    address, client, _ = cluster
    outfold("run", example / "recipe.toml", "--scheduler", address)
    assert len(list(example.glob("outfold-work/models/*/network.json"))) == 2
    assert any(client.run(lambda: "keras" in sys.modules).values())
