"""Through the command, on Dask clusters on this machine's loopback address."""

import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from benchmarks.kills import stage_bytes
from ensemble.pipeline.cluster import check_workers
from oof import OutfoldError
from tests.competition import outfold

STACKER = """
import os, pathlib, time
from sklearn.linear_model import Ridge

class Shifted(Ridge):
    def fit(self, x, y):
        pathlib.Path(__file__).with_name(f"stacking-{{os.getpid()}}").touch()
        return super().fit(x, y + {shift})
"""


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


@contextmanager
def started_cluster(folder, *kinds):
    """A scheduler, and a worker of each kind: --nanny or --no-nanny."""
    from distributed import Client

    address, dask = free_address(), [sys.executable, "-m", "dask"]
    local = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [*dask, "worker", address, "--host", "127.0.0.1", "--nthreads", "1", *local]
    commands = [[*dask, "scheduler", "--host", address, *local], *([*worker, k] for k in kinds)]
    processes = [subprocess.Popen(c, cwd=folder, stderr=subprocess.DEVNULL) for c in commands]
    try:
        with Client(address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(len(kinds), timeout=120)
        yield SimpleNamespace(address=address, scheduler=processes[0], workers=processes[1:])
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started_cluster(tmp_path_factory.mktemp("dask"), "--nanny") as started:
        yield started


@pytest.mark.slow
def test_modules_estimators_and_stackers_run_there_as_last_edited(own_job, cluster):
    c, far = own_job, ("--scheduler", cluster.address)
    c.recipe["base"]["ridge"] = {"estimator": "sklearn.linear_model:Ridge", "features": "x"}
    c.recipe["stack"]["learners"] = ["stacker:Shifted"]
    for shift, work in ((9, "before"), (0, "far")):
        c.write_module(shift)
        (c.folder / "stacker.py").write_text(STACKER.format(shift=shift))
        c.submit(*far, "--workdir", c.folder / work)
    there = {process.pid for process in psutil.Process(cluster.workers[0].pid).children(True)}
    pids = {int(file.name.partition("-")[2]) for file in c.folder.glob("*ing-[0-9]*")}
    assert len(pids & there) == 2  # the Dask worker, and its process for the second run's fits
    c.submit("--workdir", c.folder / "near", "--jobs", 1)
    assert stage_bytes(c.folder / "far") == stage_bytes(c.folder / "near")


@pytest.mark.slow
def test_ctrl_c_stops_the_training_there(own_job, cluster):
    own_job.recipe["base"]["mine"]["params"] = {"seconds": 1000}
    run, fitting = own_job.start("--scheduler", cluster.address)
    run.send_signal(signal.SIGINT)
    assert "Traceback" not in run.communicate(timeout=30)[1]
    own_job.wait_until_ended(fitting)


@pytest.mark.slow
def test_networks_train_there(cluster, tmp_path):
    example = shutil.copytree(Path(__file__).parents[1] / "stored/work1-export1", tmp_path / "job")
    shutil.rmtree(example / "outfold-work", ignore_errors=True)
    outfold("run", example / "recipe.toml", "--scheduler", cluster.address)
    assert len(list(example.glob("outfold-work/models/*/network.json"))) == 2


@pytest.mark.slow
def test_a_worker_with_another_outfold_or_no_work_folder_is_refused(own_job, cluster, monkeypatch):
    from distributed import Client

    monkeypatch.setattr("ensemble.pipeline.remote.OUTFOLD", "newer")
    assert "another outfold" in own_job.refusal("--scheduler", cluster.address)
    monkeypatch.chdir(own_job.folder)  # a relative folder means another place to the worker
    with Client(cluster.address) as client, pytest.raises(OutfoldError, match="cannot see"):
        check_workers(client, Path("outfold-work"))


@pytest.mark.slow
def test_a_lost_worker_is_replaced_and_the_last_one_and_the_scheduler_are_missed(own_job, tmp_path):
    c = own_job
    c.recipe["base"]["mine"] |= {"params": {"seconds": 1000}, "folds": [0]}
    with started_cluster(tmp_path, "--no-nanny", "--no-nanny") as cluster:
        run, fitting = c.start("--scheduler", cluster.address)
        psutil.Process(fitting).parent().kill()
        c.wait_until_ended(fitting)
        c.wait_for(lambda: len(list(c.folder.glob("fitting-*"))) == 2)
        for worker in cluster.workers:
            worker.kill()
        assert any("No worker is left" in line for line in run.stderr)
        cluster.scheduler.kill()
        said = run.communicate(timeout=60)[1]
    assert run.returncode == 1
    assert said.startswith(f"Error: the scheduler at {cluster.address} is gone")
    assert len(said.splitlines()) == 1


def test_a_missing_scheduler_is_a_clear_error(competition, monkeypatch):
    monkeypatch.setattr("ensemble.pipeline.cluster.CONNECT_SECONDS", 0.3)
    assert "no scheduler answers" in competition.refusal("--scheduler", free_address())
