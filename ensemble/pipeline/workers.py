"""Where work runs: threads, worker processes on this machine, or a Dask cluster."""

import math
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ensemble.pipeline.cluster import connect
from oof import plugins, progress
from oof.threads import threads, usable_cores

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "TF_NUM_INTRAOP_THREADS",
)


@dataclass(frozen=True)
class Workers:
    work: Path
    code: Path  # the folder in which users' modules lie
    jobs: int | None = None
    scheduler: str | None = None

    def local(self) -> AbstractContextManager[Executor]:
        return threads(self.jobs)

    @contextmanager
    def light(self) -> Iterator[Executor]:
        """For stackers."""
        with self.local() as pool:
            if not self.scheduler:
                yield pool
                return
            with self.cluster(blas_threads=1) as remote:
                yield remote

    def processes_for(self, tasks: int) -> int:
        return min(usable_cores(self.jobs), tasks, len(visible_gpus()) or tasks)

    @contextmanager
    def heavy(self, count: int) -> Iterator[Executor]:
        """For networks: fresh processes that share out the cores, with a GPU each if any."""
        if self.scheduler:
            with self.cluster() as remote:
                yield remote
            return
        from joblib.externals.loky import ProcessPoolExecutor
        from joblib.externals.loky.backend import get_context

        gpus = visible_gpus()
        share = dict.fromkeys(THREAD_VARIABLES, str(usable_cores() // count))
        free = get_context().Queue() if gpus else None
        for gpu in gpus:
            free.put(gpu)  # type: ignore[union-attr]
        pool = ProcessPoolExecutor(
            count,
            initializer=_start_worker,
            initargs=(os.getpid(), self.code, free),
            env=share | {"TF_NUM_INTEROP_THREADS": "1"},
        )
        try:
            yield pool
        finally:
            pool.shutdown(kill_workers=True)

    def cluster(self, blas_threads: int | None = None) -> AbstractContextManager[Executor]:
        return connect(self.scheduler or "", self.work, self.code, blas_threads)


def visible_gpus() -> list[str]:
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return [
            gpu for gpu in os.environ["CUDA_VISIBLE_DEVICES"].split(",") if gpu not in ("", "-1")
        ]
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    listed = subprocess.run(query, capture_output=True, text=True, check=False)
    return listed.stdout.split() if listed.returncode == 0 else []


def _start_worker(parent: int, code: Path, free_gpus: Any) -> None:
    from joblib.externals.loky import process_executor

    # Loky takes a worker that has built a network for a leak. Its stand-in would import Keras
    # again, and wait for a GPU that is never handed back.
    process_executor._MAX_MEMORY_LEAK_SIZE = math.inf
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C the parent ends the workers
    progress.to_stderr()
    plugins.search_in(code)
    if free_gpus:
        os.environ["CUDA_VISIBLE_DEVICES"] = free_gpus.get()
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    """A worker that outlived a killed run would keep a stage locked."""
    while sys.platform == "win32" or os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
