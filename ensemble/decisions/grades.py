"""Rules that cut a value, or the expected class number, into ordered grades."""

from functools import partial

import numpy as np

from ensemble.decisions.fitted import Grades, Rule, position
from ensemble.decisions.rules import on_each_split
from ensemble.decisions.search import along_each, coordinate_search
from oof.arrays import Array
from oof.metrics import Metric

MOST_SEARCHED = 30  # more grades than this keep their matched cuts


def matched_grades(metric: Metric) -> Rule:
    """Give out each grade as often as it occurs, which is nearly what a kappa rewards."""
    return on_each_split(partial(_matched, metric))


def searched_cuts(metric: Metric) -> Rule:
    """From the matched cuts, move each to where the metric is best."""

    def fit(y: Array, p: Array, weights: Array | None) -> Grades:
        start, values, merit = (
            _matched(metric, y, p, weights),
            position(p),
            metric.class_merit(y, weights),
        )
        if len(start.grades) > MOST_SEARCHED:
            return start
        numbers = (
            np.array(start.grades, np.intp) if metric.one_hot else np.arange(len(start.grades))
        )
        along = along_each(lambda cuts: merit(numbers[np.searchsorted(np.sort(cuts), values)]))
        gap = np.ptp(start.grades) / len(start.grades)
        cuts = coordinate_search(along, np.array(start.cuts), (gap / 2, gap / 4))
        return Grades(cuts=sorted(cuts.tolist()), grades=start.grades)

    return on_each_split(fit)


def _matched(metric: Metric, y: Array, p: Array, weights: Array | None) -> Grades:
    grades, which = np.unique(y.argmax(axis=1) if metric.one_hot else y[:, 0], return_inverse=True)
    rows, values = metric.class_row_weights(y, weights).astype(float), position(p)
    order = np.argsort(values)
    below = np.cumsum(rows[order]) - rows[order] / 2
    cuts = np.interp(np.cumsum(np.bincount(which, rows))[:-1], below, values[order])
    return Grades(cuts=cuts.tolist(), grades=grades.tolist())
