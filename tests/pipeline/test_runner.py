import os
import signal
import sys
import time
from functools import partial
from types import SimpleNamespace

import pytest
from threadpoolctl import threadpool_info

from ensemble.commands.actions import dry_run
from ensemble.pipeline import runner
from ensemble.pipeline.pool import share_cores
from ensemble.pipeline.workers import Workers
from oof import OutfoldError
from oof.store import Stage, Store


def stage(name, make=None, needs=(), heavy=True, **hints):
    return Stage("s", name, 1, {"name": name}, make or note_place, needs, heavy, **hints)


def note_place(out, *needs):
    blas = max(pool["num_threads"] for pool in threadpool_info())
    (out / "place").write_text(f"{os.getpid()} {blas} {os.environ.get('CUDA_VISIBLE_DEVICES')}")


def run(stages, work, **options):
    """The process, the threads and the GPU of each stage."""
    runner.run(stages, store := Store(work), Workers(work, **options))
    return zip(*((store.folder(s) / "place").read_text().split(" ") for s in stages), strict=True)


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setattr("oof.threads.cpu_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def by_value(function):
    """A worker cannot import this file, so it is sent a copy of the function."""
    return type(function)(function.__code__, function.__globals__)


note_place = by_value(note_place)


@pytest.mark.parametrize(
    ("cores", "workers", "gpus", "seconds", "threads"),
    [
        (2, 2, False, None, [1, 1, 1, 1, 2]),
        (2, 2, False, 3, [1] * 5),
        (16, 16, False, 100, [3] * 5),
        (8, 1, False, 100, [8] * 5),
        (8, 2, True, 100, [4] * 5),
    ],
)
def test_the_last_round_of_folds_gets_the_spare_cores(cores, workers, gpus, seconds, threads):
    folds = [stage(str(n), seconds=seconds, family="net") for n in range(5)]
    shares = share_cores([stage("other"), *folds], cores, workers, gpus)
    assert [shares[fold.key] for fold in folds] == threads


@pytest.mark.slow
@pytest.mark.skipif(os.cpu_count() < 2, reason="needs two cores")
def test_two_workers_make_every_stage_and_none_waits_for_a_round(tmp_path, two_cores):
    def until_last_is_made(out, *needs):
        end = time.monotonic() + 60
        while not (tmp_path / "last").exists():
            assert time.monotonic() < end
            time.sleep(0.02)
        note_place(out)

    def grow(out, *needs):
        sys.held = [*getattr(sys, "held", []), b"x" * (170 << 20)]  # as a network would
        note_place(out)

    chain = [stage("first")]
    for name in "abc":
        chain.append(stage(name, grow, (chain[-1],)))
    last = stage("last", lambda out, c: ((tmp_path / "last").touch(), grow(out)), (chain[-1],))
    light = stage("light", until_last_is_made, heavy=False)
    lone = stage("lone", needs=(last,), family="alone")
    pids, threads, _ = run([stage("slow", until_last_is_made), *chain, last, lone, light], tmp_path)
    assert len(set(pids[:-1])) == 2
    assert threads[:-1] == ("1",) * 6 + ("2",)


def test_a_small_job_starts_no_worker(tmp_path):
    stages = [stage(str(n), seconds=0.1, libraries=("json",)) for n in range(5)]
    pids, threads, _ = run(stages, tmp_path)
    assert (set(pids), set(threads)) == ({str(os.getpid())}, {"1"})


def test_a_dry_run_adds_up_the_time_and_says_what_it_cannot_time(tmp_path, two_cores):
    goals = [stage("a", seconds=300), stage("b", seconds=420), stage("mine")]
    lines = dry_run(SimpleNamespace(goals=goals, store=Store(tmp_path)))
    assert lines[-1] == "Estimated time: about 6 min on 2 CPU cores, and more for 'mine'"


def test_workers_take_a_gpu_each(tmp_path, monkeypatch, two_cores):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,7")
    pids, _, gpus = run([stage(str(n)) for n in range(5)], tmp_path)
    assert sorted(gpu for _, gpu in set(zip(pids, gpus, strict=True))) == ["4", "7"]


def test_a_dead_worker_is_reported_and_finished_stages_are_kept(tmp_path):
    def make(out, name):
        if name == "second" and not (out / "checkpoint").exists():
            (out / "checkpoint").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        (out / "result").touch()

    stages = [stage(name, partial(make, name=name)) for name in ("first", "second")]
    store, workers = Store(tmp_path), Workers(tmp_path, jobs=1)
    with pytest.raises(OutfoldError, match="a worker died"):
        runner.run(stages, store, workers)
    assert [store.has(each) for each in stages] == [True, False]
    assert runner.run(stages, store, workers) == 1
