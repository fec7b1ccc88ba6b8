"""Threads for libraries that release the interpreter lock: NumPy, the boosters, the codecs."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeAlias

from joblib import cpu_count
from threadpoolctl import threadpool_limits

Each: TypeAlias = Callable[..., Iterable[Any]]  # `map`, or a pool's
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "TF_NUM_INTRAOP_THREADS",
    "LOKY_MAX_CPU_COUNT",  # which `usable_cores` and joblib obey
)
# Idle threads of OpenBLAS and OpenMP spin, which on a busy machine starves those with work to do.
CALM = {"OPENBLAS_THREAD_TIMEOUT": "4", "GOMP_SPINCOUNT": "2000"}


def usable_cores(jobs: int | None = None) -> int:
    return min(jobs, cpu_count()) if jobs and jobs > 0 else cpu_count()


@contextmanager
def threads(jobs: int | None = None) -> Iterator[Executor]:
    """Each task keeps to one thread, so its result does not depend on how many run."""
    pool = ThreadPoolExecutor(
        usable_cores(jobs), initializer=threadpool_limits, initargs=(1, "openmp")
    )
    try:
        with threadpool_limits(1):
            yield pool
    finally:
        interrupted = isinstance(sys.exception(), KeyboardInterrupt)
        pool.shutdown(wait=not interrupted, cancel_futures=True)


def set_threads(count: int) -> None:
    """For every library in this process, whether it is loaded yet or not.

    TensorFlow alone keeps the number that it started with.
    """
    os.environ.update(thread_variables(count))
    threadpool_limits(count)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(count)


def thread_variables(count: int) -> dict[str, str]:
    return dict.fromkeys(THREAD_VARIABLES, str(count)) | CALM | {"TF_NUM_INTEROP_THREADS": "1"}
