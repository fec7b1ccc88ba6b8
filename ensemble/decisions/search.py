"""A search for a few numbers that needs nothing of a metric but its score."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import numpy as np

from oof.arrays import Array

STEPS = np.linspace(-1, 1, 9)
KERNEL = np.array([1, 2, 1]) / 4
LEAST_ROWS = 30  # a label with fewer positives gets no number of its own
MOST_LABELS = 30  # nor do the rarest past this many, since each costs some twenty scores

# (the point, one of its coordinates) -> the merit as a function of that coordinate
Along: TypeAlias = Callable[[Array, int], Callable[[float], float]]


def coordinate_search(
    along: Along, start: Array, reaches: Sequence[float], free: Iterable[int] | None = None
) -> Array:
    """Move each free coordinate in turn to its best place, once within each reach."""
    point, free = np.array(start, float), list(range(len(start)) if free is None else free)
    for reach in reaches:
        for at in free:
            merit, tried = along(point, at), point[at] + reach * STEPS
            point[at] = tried[smooth_peak([merit(value) for value in tried.tolist()])]
    return point


def along_each(merit: Callable[[Array], float]) -> Along:
    """For a merit with no quicker way to follow one coordinate than to score the whole point."""
    return lambda point, at: lambda value: merit(np.r_[point[:at], value, point[at + 1 :]])


def smooth_peak(merits: Sequence[float]) -> int:
    """The very top of a jagged curve is luck, so it is smoothed first. Ties go to the middle."""
    curve = np.array(merits)
    curve[~np.isfinite(curve)] = curve[np.isfinite(curve)].min(initial=0)
    smooth = np.convolve(np.pad(curve, 1, mode="edge"), KERNEL, mode="valid")
    best = np.flatnonzero(smooth >= smooth.max() - 1e-12 * abs(smooth.max()))
    return int(best[np.abs(best - len(curve) // 2).argmin()])


def common_labels(true: Array, least_rows: int = LEAST_ROWS) -> list[int]:
    """The labels with enough positives and negatives to search on, the commonest first."""
    positives = true.sum(axis=0)
    rows = np.minimum(positives, len(true) - positives)
    return [at for at in np.argsort(-rows, kind="stable")[:MOST_LABELS] if rows[at] >= least_rows]
