"""The exact greedy search for a threshold per label."""

import numpy as np

from oof.arrays import Array
from oof.metrics import Counted

GRID = np.arange(100) / 100
NEGLIGIBLE = 1e-9


def greedy_cuts(
    y: Array, p: Array, metric: Counted, start: float = 0.2, free: Array | None = None
) -> Array:
    """Move one label's cut at a time to its exact best place, until none moves.

    The first pass keeps to hundredths, as the usual search does, so the result is never below
    that search's. Labels outside `free` stay at `start`.
    """
    truth, values = np.ascontiguousarray(y.T > 0), np.ascontiguousarray(p.T)
    cuts = np.full(len(values), start, values.dtype)
    tally = (_RowTally if metric.by == "row" else _ColumnTally)(metric, truth, values > cuts[0])
    columns = {
        label: _Column(truth[label], values[label], cuts[label])
        for label in (range(len(values)) if free is None else np.flatnonzero(free))
    }
    coarse, unmoved = True, 0
    while unmoved < len(columns):
        for label, column in columns.items():
            curve = tally.curve(column)
            places = column.count_above(GRID) if coarse else column.places
            best = int(curve[places].argmax())
            unmoved += not coarse
            if curve[places[best]] > curve[column.on] + NEGLIGIBLE:
                tally.move(column, places[best])
                column.on, unmoved = places[best], 0 if coarse else 1
                cuts[label] = GRID[best] if coarse else column.cut()
            if unmoved == len(columns):
                break
        coarse = False
    return cuts


class _Column:
    """One label's rows from most to least likely, of which the first `on` are predicted."""

    def __init__(self, truth: Array, values: Array, cut: float) -> None:
        rising = np.argsort(values)
        self.rising, self.order = values[rising], rising[::-1].copy()
        self.truth = truth[self.order]
        self.on = int(self.count_above(np.array(cut)))
        edges = np.ones(len(values) + 1, bool)
        edges[1:-1] = (self.rising[1:] != self.rising[:-1])[::-1]
        self.places = np.flatnonzero(edges)  # a cut cannot part equal values

    def count_above(self, cuts: Array) -> Array:
        at_most = np.searchsorted(self.rising, cuts.astype(self.rising.dtype), side="right")
        return len(self.rising) - at_most

    def cut(self) -> float:
        """Halfway between the last value that is on and the first that is off."""
        if self.on == 0:
            return max(self.rising[-1], 1)
        upper = self.rising[-self.on]
        lower = (
            self.rising[-self.on - 1] if self.on < len(self.rising) else upper - abs(upper) - 1e-6
        )
        middle = (upper + lower) / 2
        return middle if middle < upper else lower


class _RowTally:
    """Each row's counts as one index into a table of scores."""

    def __init__(self, metric: Counted, truth: Array, on: Array) -> None:
        actual, hits, wrong = (cells.sum(axis=0) for cells in (truth, truth & on, ~truth & on))
        most = int(actual.max()) + 1
        self.stride = len(truth) + 1  # a hit adds this to the index, and a wrong label adds 1
        self.index = (actual * most + hits) * self.stride + wrong
        a, h, w = np.indices((most, most, self.stride), float)
        score = metric.formula(h, h + w, a, np.array(len(truth))).ravel()
        self.gains = np.concatenate([np.roll(score, -step) - score for step in (1, self.stride)])

    def curve(self, column: _Column) -> Array:
        """The total score, up to a constant, with 0, 1, 2... of the label's rows on."""
        index = self.index[column.order]
        index[: column.on] -= self._steps(column.truth[: column.on])
        index += column.truth * (len(self.gains) // 2)
        curve = np.zeros(len(index) + 1)
        np.cumsum(self.gains[index], out=curve[1:])
        return curve

    def move(self, column: _Column, on: int) -> None:
        changed = slice(*sorted((column.on, on)))
        steps = self._steps(column.truth[changed])
        self.index[column.order[changed]] += steps if on > column.on else -steps

    def _steps(self, truth: Array) -> Array:
        return 1 + truth * (self.stride - 1)


class _ColumnTally:
    """For metrics of each label's counts, or of all labels' counts together."""

    def __init__(self, metric: Counted, truth: Array, on: Array) -> None:
        self.metric = metric
        self.hits, self.on, self.actual = (truth & on).sum(), on.sum(), truth.sum()

    def curve(self, column: _Column) -> Array:
        hits, on = np.append(0, np.cumsum(column.truth)), np.arange(len(column.truth) + 1)
        actual = hits[-1]
        if self.metric.by == "all":
            hits, on = hits + self.hits - hits[column.on], on + self.on - column.on
            actual = self.actual
        return self.metric.formula(hits, on, actual, np.array(len(column.truth)))

    def move(self, column: _Column, on: int) -> None:
        self.hits += column.truth[:on].sum() - column.truth[: column.on].sum()
        self.on += on - column.on
