"""A submission and its truth, as two arrays over the same labels."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from oof.arrays import Array
from oof.data.names import NUMBER, locate
from oof.data.sheet import Sheet
from oof.errors import OutfoldError, some
from oof.models.imported.columns import match_columns
from oof.targets import TARGETS, Target
from oof.targets.multilabel import likely_separator


def read_pair(
    submission: Sheet, truth: Sheet, columns: Sequence[str], target: Target, decided: bool
) -> tuple[Array, Array]:
    separator = likely_separator(set(truth.text(columns[0])))
    if decided and target.probabilistic and len(columns) == len(submission.columns) == 1:
        # Read as one column, so that a label that only one side has still counts.
        cells = truth.text(columns[0]) + submission.text(submission.columns[0])
        if all(map(NUMBER.fullmatch, set(cells))):
            cells = [re.sub(r"\.0*$", "", cell) for cell in cells]
        if any("." in cell for cell in set(cells) - set(cells[: len(truth)])):
            _require_decisions(submission, np.nan_to_num(submission.parse(submission.columns)))
        lines = np.concatenate([truth.lines, submission.lines])
        both = replace(submission, frame=pl.DataFrame({columns[0]: cells}), lines=lines)
        y = target.read([], both, columns, separator).y
        return y[: len(truth)], y[len(truth) :] > 0

    known = target.read([], truth, columns, separator)
    y, labels = known.y, known.labels
    if len(submission.columns) == len(labels) == 1:
        named: Sequence[str] = submission.columns
    elif len(columns) == 1 and not known.classes and set(labels) <= set(submission.columns):
        named = submission.columns  # with labels that no true row has
        y = np.column_stack([y, np.zeros(len(y), y.dtype)])[:, locate(named, labels)]
    elif len(submission.columns) == 1:
        raise OutfoldError(
            f"{submission.path}: this metric needs a column for each of {some(labels)}; "
            "write the file with --probabilities"
        )
    else:
        match = match_columns(submission, labels, known.classes, None, (), "columns", True)
        if missing := [label for label in labels if label not in match.labels]:
            raise OutfoldError(f"{submission.path}: no column for {some(missing)}; add one")
        named = match.columns[-len(labels) :]
    values = submission.numbers(named)
    if not target.probabilistic:
        whole = (values == np.round(values)) | (not decided)
        submission.require(whole, named, "is not a whole grade, which this metric needs")
        return truth.numbers(columns), values
    submission.require((values >= 0) & (values <= 1), named, "is not from 0 to 1; correct it")
    if not decided:
        return y, values
    if target is TARGETS["multiclass"]:
        return y, np.arange(values.shape[1]) == values.argmax(axis=1)[:, None]
    _require_decisions(submission, values)
    return y, values > 0


def _require_decisions(submission: Sheet, values: Array) -> None:
    problem = "is a probability, and this metric scores decisions; use auc or logloss"
    submission.require(values == np.round(values), submission.columns, problem)
