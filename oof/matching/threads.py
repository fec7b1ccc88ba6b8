"""Threads for OpenCV, which has a pool of its own to hold back."""

from collections.abc import Iterator
from contextlib import contextmanager

import cv2

from oof.threads import Each, threads


@contextmanager
def parallel_map(jobs: int | None) -> Iterator[Each]:
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threads(jobs) as pool:
            yield pool.map
    finally:
        cv2.setNumThreads(before)
