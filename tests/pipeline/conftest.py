import os
import signal
import subprocess
import time
from functools import partial

import psutil
import pytest

from tests.competition import COMMAND, Competition

MODULE = """
import os, pathlib, time
import numpy as np

def fit(rows, y, folder, seconds=0):
    pathlib.Path(__file__).with_name(f"fitting-{{os.getpid()}}").touch()
    time.sleep(seconds)

def predict(rows, folder):
    return rows["x"].to_numpy(float) + {shift}
"""


class OwnModelJob(Competition):
    """A regression whose one base model is a user's module, which says when it is fitting."""

    def __init__(self, folder):
        super().__init__(folder, "regression", ("y",), rows=60)
        for name, tables in (("train_x.csv", self.oof), ("test_x.csv", self.test)):
            self.write(name, tables["a"].rename(columns={"y": "x"}))
        self.recipe["data"]["metadata"] = ["train_x.csv", "test_x.csv"]
        self.recipe |= {"folds": {"k": 2}, "base": {"mine": {"module": "mine"}}}
        self.recipe["stack"]["learners"], self.started = [], []
        self.write_module(shift=0)

    def write_module(self, shift):
        (self.folder / "mine.py").write_text(MODULE.format(shift=shift))

    def start(self, *options, **environment):
        """The command in a process of its own, once a fit has begun; and the fitting process."""
        for file in self.folder.glob("fitting-*"):
            file.unlink()
        listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # background jobs ignore it
        run = subprocess.Popen(
            [*COMMAND, "run", self.save(), *options],
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | environment,
            preexec_fn=listen,
        )
        self.started.append(run)
        self.wait_for(lambda: run.poll() is not None or list(self.folder.glob("fitting-*")))
        assert run.returncode is None, run.communicate()[1]
        return run, int(next(self.folder.glob("fitting-*")).name.partition("-")[2])

    def wait_until_ended(self, pid):
        def has_ended():
            try:
                return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
            except psutil.NoSuchProcess:
                return True

        self.wait_for(has_ended, 20)

    @staticmethod
    def wait_for(condition, seconds=120):
        end = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < end
            time.sleep(0.02)


@pytest.fixture
def own_job(tmp_path):
    yield (job := OwnModelJob(tmp_path))
    for run in job.started:
        run.kill()
        run.wait()
