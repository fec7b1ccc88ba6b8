"""What runs on a Dask worker, which lives through many runs and many edits of the user's code."""

import multiprocessing
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import cloudpickle
from threadpoolctl import threadpool_limits

import ensemble
import oof
from ensemble.pipeline.process import WorkerDied, WorkerProcess
from oof import own_code, progress
from oof.errors import OutfoldError
from oof.store import digest_files

ATTEMPTS = 3  # as many as Dask gives a task whose worker dies
IDLE_SECONDS = 30  # after which a process gives back its memory and its GPU
# A hash of outfold's code as this process found it.
OUTFOLD = digest_files(
    file for package in (oof, ensemble) for file in sorted(Path(package.__path__[0]).rglob("*.py"))
)

_idle: list[tuple[str, WorkerProcess]] = []  # each with the token of the stages it ran
_lock = threading.Lock()


def call(outfold: str, code: own_code.Snapshot, task: bytes) -> Any:
    """A short task, such as a stacker's fit. It is unpacked once the user's code is in place."""
    _refuse_other(outfold)
    progress.to_stderr()
    own_code.activate(code)
    threadpool_limits(1)
    result = cloudpickle.loads(task)()
    code.refuse_changes()
    return result


def build(outfold: str, token: str, task: bytes) -> None:
    """A heavy stage, in a process of its own.

    Dask cannot stop a thread, but that process can be ended when the run is. Its mapped images
    also do not count against the Dask worker's memory limit.
    """
    from distributed import get_worker

    _refuse_other(outfold)
    worker = get_worker()
    state = worker.state.tasks[worker.get_current_task()]
    for attempts_left in reversed(range(ATTEMPTS)):
        process = _process_for(token)
        try:
            process.run(task, is_wanted=lambda: state.state != "cancelled")
        except BaseException as error:
            process.kill()
            if not (isinstance(error, WorkerDied) and attempts_left and state.state != "cancelled"):
                raise
        else:
            return _keep(token, process)


def _process_for(token: str) -> WorkerProcess:
    with _lock:
        while _idle:
            last_token, process = _idle.pop()
            if last_token == token:
                return process
            process.kill()
        multiprocessing.current_process().daemon = False  # as which Dask's nanny starts a worker
        return WorkerProcess({})


def _keep(token: str, process: WorkerProcess) -> None:
    entry = (token, process)

    def end_if_unused() -> None:
        with _lock, suppress(StopIteration):
            _idle.remove(next(each for each in _idle if each is entry))
            process.kill()

    with _lock:
        _idle.append(entry)
    timer = threading.Timer(IDLE_SECONDS, end_if_unused)
    timer.daemon = True
    timer.start()


def _refuse_other(outfold: str) -> None:
    if outfold != OUTFOLD:
        raise OutfoldError(
            "a Dask worker runs another outfold than this machine; install the same everywhere, "
            "and restart the workers"
        )
