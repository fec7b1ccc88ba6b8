"""The exact greedy search for a threshold per label."""

import numpy as np

from oof.arrays import Array
from oof.metrics import Counted

GRID = np.arange(100) / 100
NEGLIGIBLE = 1e-9


def greedy_thresholds(
    y: Array,
    p: Array,
    metric: Counted,
    start: float = 0.2,
    free: Array | None = None,
    weights: Array | None = None,
) -> Array:
    """Move one label's threshold at a time to its exact best place, until none moves.

    The first pass keeps to hundredths, as the usual search does, so the result is never below
    that search's. Labels outside `free` stay at `start`.
    """
    truth, values = np.ascontiguousarray(metric.hard(y).T), np.ascontiguousarray(p.T)
    thresholds = np.full(len(values), start, values.dtype)
    shares, on = metric.counting_weights(y, weights), values > thresholds[0]
    tally: _RowTally | _WeightedTally
    if metric.by == "row" and shares is None:
        tally = _RowTally(metric, truth, on)
    else:
        shares = np.broadcast_to(1.0, y.shape) if shares is None else shares
        tally = _WeightedTally(metric, truth, on, shares.T, metric.row_weights(y, weights))
    columns = {
        label: _Column(int(label), truth[label], values[label], thresholds[label])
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
                thresholds[label] = GRID[best] if coarse else column.threshold()
            if unmoved == len(columns):
                break
        coarse = False
    return thresholds


class _Column:
    """One label's rows from most to least likely, of which the first `on` are predicted."""

    def __init__(self, label: int, truth: Array, values: Array, threshold: float) -> None:
        self.label, rising = label, np.argsort(values)
        self.rising, self.order = values[rising], rising[::-1].copy()
        self.truth = truth[self.order]
        self.on = int(self.count_above(np.array(threshold)))
        edges = np.ones(len(values) + 1, bool)
        edges[1:-1] = (self.rising[1:] != self.rising[:-1])[::-1]
        self.places = np.flatnonzero(edges)  # a threshold cannot separate equal values

    def count_above(self, thresholds: Array) -> Array:
        at_most = np.searchsorted(self.rising, thresholds.astype(self.rising.dtype), side="right")
        return len(self.rising) - at_most

    def threshold(self) -> float:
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
    """Where all cells count alike: each row's counts as one index into a table of scores."""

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


class _WeightedTally:
    """Hits, predicted cells, true cells and all cells: of each row, or of all rows together."""

    def __init__(
        self, metric: Counted, truth: Array, on: Array, shares: Array, row_weights: Array
    ) -> None:
        self.metric, self.shares, self.row_weights = metric, shares, row_weights
        axis = 0 if metric.by == "row" else None
        flags = (truth & on, on, truth, True)
        self.counts = np.array([shares.sum(axis, float, where=cells) for cells in flags])

    def curve(self, column: _Column) -> Array:
        steps, formula = self._steps(column), self.metric.formula
        if self.metric.by == "row":
            off = self.counts[:, column.order]
            off[:2, : column.on] -= steps[:, : column.on]
            gains = formula(*(off[:2] + steps), *off[2:]) - formula(*off)
            return np.append(0, np.cumsum(gains * self.row_weights[column.order]))
        running = np.zeros((2, steps.shape[1] + 1))
        np.cumsum(steps, axis=1, out=running[:, 1:])
        if self.metric.by == "label":
            return formula(*running, *running[:, -1])
        others = self.counts[:2] - running[:, column.on]
        return formula(*(running + others[:, None]), *self.counts[2:])

    def move(self, column: _Column, on: int) -> None:
        changed = slice(*sorted((column.on, on)))
        steps = self._steps(column)[:, changed] * (1 if on > column.on else -1)
        if self.metric.by == "row":
            self.counts[:2, column.order[changed]] += steps
        else:
            self.counts[:2] += steps.sum(axis=1)

    def _steps(self, column: _Column) -> Array:
        """What turning each of the label's cells on adds to the hits and to the predicted cells."""
        shares = self.shares[column.label][column.order]
        return np.array([shares * column.truth, shares], float)
