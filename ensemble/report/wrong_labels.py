"""Labels that held-out predictions contradict with confidence."""

from pathlib import Path

import numpy as np
import polars as pl

from oof.arrays import Array
from oof.data.names import pick
from oof.targets import Truth

SURE = 0.8
OUTLYING = 5  # typical errors; the typical error is a robust standard deviation
FORMULA = r"^([=@\t\r]|[-+].*[^\d.])"  # what a spreadsheet would run


def likely_wrong(truth: Truth, p: Array) -> pl.DataFrame:
    """A row for each: the id, the label, what is given and what is predicted. Surest first.

    Another answer counts where its probability is at least SURE. A rare tag is nearly always
    likely to be absent, so for tags it must also reach its mean in the rows where it is true.
    """
    y, labels = truth.y, np.array(truth.labels)
    known = np.ones(y.shape, bool) if truth.known is None else truth.known
    if truth.target.activation == "softmax":
        given, best = y.argmax(axis=1), p.argmax(axis=1)
        sure = p.max(axis=1)
        rows = np.flatnonzero((best != given) & (sure >= SURE))
        found = {"given": labels[given[rows]], "predicted": labels[best[rows]]}
        return _surest_first(truth, rows, found | {"probability": sure[rows]}, sure[rows])
    if truth.target.probabilistic:
        on = y >= 0.5
        usual = np.where(on, _mean_where(1 - p, ~on & known), _mean_where(p, on & known))
        doubt = np.where(on, 1 - p, p)
        odd = doubt >= np.maximum(usual, SURE)
    else:
        errors = np.abs(p - y)
        doubt = errors / np.maximum(1.4826 * np.median(errors, axis=0), np.finfo(y.dtype).tiny)
        odd = doubt > OUTLYING
    cells = rows, columns = np.nonzero(odd & known)
    found = {"label": labels[columns], "given": y[cells], "predicted": p[cells]}
    return _surest_first(truth, rows, found, doubt[cells])


def _mean_where(values: Array, chosen: Array) -> Array:
    return (values * chosen).sum(axis=0) / np.maximum(chosen.sum(axis=0), 1)


def _surest_first(
    truth: Truth, rows: Array, columns: dict[str, Array], sure: Array
) -> pl.DataFrame:
    frame = pl.DataFrame({"id": pl.Series(pick(truth.ids, rows), dtype=pl.String), **columns})
    return frame[np.argsort(-sure, kind="stable")]


def write(frame: pl.DataFrame, path: Path) -> None:
    """This file is for a spreadsheet, so text that looks like a formula gets a quote before it."""
    frame.with_columns(pl.col(pl.String).str.replace(FORMULA, "'$0")).write_csv(path)
