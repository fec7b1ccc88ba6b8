"""Threads for libraries that release the interpreter lock: NumPy, the boosters, the codecs."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeAlias

from joblib import cpu_count
from threadpoolctl import threadpool_limits

Each: TypeAlias = Callable[..., Iterable[Any]]  # `map`, or a pool's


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
        pool.shutdown(cancel_futures=True)
