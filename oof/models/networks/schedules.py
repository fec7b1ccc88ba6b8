"""Learning rates, as a share of the peak, by progress from 0 to 1 through a cycle."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise


def _rise_and_fall(progress: float, peak_at: float, start: float) -> float:
    if progress < peak_at:
        return start + (1 - start) * progress / peak_at
    return (1 + math.cos(math.pi * (progress - peak_at) / (1 - peak_at))) / 2


def _triangle(progress: float) -> float:
    return 1 - 0.96 * abs(2 * progress - 1)


SCHEDULES: dict[str, Callable[[float], float]] = {
    "cosine": partial(_rise_and_fall, peak_at=0.1, start=0.0),
    "one_cycle": partial(_rise_and_fall, peak_at=0.3, start=0.04),
    "cyclic": _triangle,
}


def split_epochs(epochs: int, cycles: int) -> list[range]:
    """The epochs of each cycle, as even in number as they can be."""
    return [range(*ends) for ends in pairwise(epochs * n // cycles for n in range(cycles + 1))]
