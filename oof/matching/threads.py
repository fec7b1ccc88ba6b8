"""Threads for OpenCV, which releases the interpreter lock."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeAlias

import cv2
from joblib import cpu_count
from threadpoolctl import threadpool_limits

Each: TypeAlias = Callable[..., Iterable[Any]]  # `map`, or a parallel one


@contextmanager
def parallel_map(jobs: int | None) -> Iterator[Each]:
    """Each call keeps to one thread, so its result does not depend on how many run."""
    pool = ThreadPoolExecutor(min(jobs, cpu_count()) if jobs and jobs > 0 else cpu_count())
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1):
            yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)
        cv2.setNumThreads(before)
