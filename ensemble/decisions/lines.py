"""Rules that move predicted values along a line, for metrics whose best guess is not the mean."""

import numpy as np

from ensemble.decisions.fitted import Line, Rule
from ensemble.decisions.rules import on_each_split
from ensemble.decisions.search import along_each, coordinate_search
from oof.arrays import Array
from oof.metrics import Metric
from oof.metrics.base import ratio
from oof.metrics.losses import log_scale

MOST_ROWS = 30_000  # two numbers gain nothing from more
MEDIAN_STEPS = 25


def median(rounded: bool = False) -> Rule:
    """The line of least absolute error, which runs through the truth's median. The median of
    whole numbers is one itself, so `rounded` serves counts and grades."""

    def fit(y: Array, p: Array, weights: Array | None) -> Line:
        y, p, shares = _sample(y, p, weights)
        slopes, shifts = np.ones(y.shape[1]), np.zeros(y.shape[1])
        least = 1e-3 * np.abs(y - p).mean(axis=0) + 1e-30
        for _ in range(MEDIAN_STEPS):  # iteratively reweighted least squares
            errors = np.abs(y - slopes * p - shifts)
            slopes, shifts = _least_squares(y, p, shares / np.maximum(errors, least))
        whole = rounded and np.array_equal(y, y.round())
        return Line(slopes=slopes.tolist(), shifts=shifts.tolist(), rounded=whole)

    return on_each_split(fit)


def logs() -> Rule:
    """The line of least squares between the logs."""

    def fit(y: Array, p: Array, weights: Array | None) -> Line:
        slopes, shifts = _least_squares(*_sample(log_scale(y), log_scale(p), weights))
        return Line(slopes=slopes.tolist(), shifts=shifts.tolist(), logs=True)

    return on_each_split(fit)


def searched_line(metric: Metric) -> Rule:
    """The best shift (in units of a column's usual error), stretch about the median and scale."""

    def fit(y: Array, p: Array, weights: Array | None) -> Line:
        centre, error = np.median(p, axis=0), np.median(np.abs(y - p), axis=0)

        def line(point: Array) -> Line:
            stretch, scale = np.exp(point[1:] / 5)
            shifts = scale * (centre * (1 - stretch) + 2 * point[0] * error)
            return Line(slopes=[stretch * scale], shifts=shifts.tolist())

        along = along_each(lambda point: metric.merit(y, line(point)(p), weights))
        return line(coordinate_search(along, np.zeros(3), (1.5, 0.6, 0.2)))

    return on_each_split(fit)


def _sample(y: Array, p: Array, weights: Array | None) -> tuple[Array, Array, Array]:
    rows = slice(None, None, -(-len(y) // MOST_ROWS))
    shares = np.ones(y[rows].shape) if weights is None else weights[rows]
    return y[rows].astype(float), p[rows].astype(float), shares


def _least_squares(y: Array, p: Array, weights: Array) -> tuple[Array, Array]:
    """Each column's slope and shift."""
    weights = ratio(weights, weights.sum(axis=0))
    mean_y, mean_p = (np.einsum("rc,rc->c", weights, side) for side in (y, p))
    centred = p - mean_p
    slopes = ratio(*(np.einsum("rc,rc,rc->c", weights, centred, s) for s in (y - mean_y, centred)))
    return slopes, mean_y - slopes * mean_p
