"""The kind of target that an array looks like."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from oof.arrays import Array
from oof.data.names import locate
from oof.data.sheet import Sheet
from oof.errors import OutfoldError, suggest
from oof.spelling import without_point_zero
from oof.targets import TARGETS, Binary, Multiclass, Target, Truth
from oof.targets.base import read_flags
from oof.targets.multiclass import read_shares

MOST_NUMBERED_CLASSES = 30


def guess_numbers(values: Array) -> Target:
    """From a (rows, columns) array of numbers."""
    if values.dtype.kind == "f" and (values != np.round(values)).any():
        return TARGETS["regression"]
    if values.shape[1] > 1:
        # A few counts above 1 are repeated tags.
        if values.min() < 0 or (values.max() > 1 and (values > 1).mean() > 0.01):
            return TARGETS["regression"]
        one_hot = (values[:64].sum(axis=1) == 1).all() and (values.sum(axis=1) == 1).all()
        return TARGETS["multiclass" if one_hot else "multilabel"]
    distinct = np.unique(values)
    if len(distinct) <= 2:
        return TARGETS["binary"]
    numbered = distinct[0] in (0, 1) and distinct[-1] - distinct[0] + 1 == len(distinct)
    few = len(distinct) <= MOST_NUMBERED_CLASSES or (numbered and 2 * len(distinct) < len(values))
    return TARGETS["multiclass" if few else "regression"]


def truth_from_array(y: Any, task: str | None = None) -> Truth:
    """The truth in an array, series or data frame, which has no ids."""
    if task is not None and task not in TARGETS:
        raise OutfoldError(f"unknown task {task!r}; {suggest(task, TARGETS)}")
    values = np.asarray(y)
    if values.ndim not in (1, 2) or not values.size:
        raise OutfoldError(f"y must be (rows,) or (rows, labels), and has shape {values.shape}")
    values = values.reshape(len(values), -1)
    labels = tuple(map(str, getattr(y, "columns", range(values.shape[1]))))
    if values.dtype.kind == "O" and not isinstance(values.flat[0], str):
        values = values.astype(float)
    if values.dtype.kind in "biuf":
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            row = np.argwhere(~np.isfinite(values))[0, 0]
            raise OutfoldError(f"y has a missing or infinite value in row {row}; remove the row")
        target = TARGETS[task] if task else guess_numbers(values)
    elif values.shape[1] == 1:
        target = TARGETS[task or ("binary" if len(set(values.flat)) == 2 else "multiclass")]
    else:
        raise OutfoldError("y has several columns, so they must hold numbers")
    if values.shape[1] == 1 and isinstance(target, Binary | Multiclass):
        cells = list(map(str, values[:, 0].tolist()))
        if isinstance(target, Multiclass):
            truth = target.from_classes([], cells, "y")
            # Columns follow scikit-learn's order, in which c10 comes before c2.
            labels = tuple(without_point_zero(str(v)) for v in np.unique(values).tolist())
            labels = tuple(dict.fromkeys(labels))
            return replace(truth, labels=labels, y=truth.y[:, locate(labels, truth.labels)])
        if values.dtype.kind not in "biuf" or values.min() < 0 or values.max() > 1:
            return target.from_classes([], cells, "y", labels[0])
    matrix = values
    if target.probabilistic and values.dtype.kind != "b":
        sheet = Sheet.of("y", pl.DataFrame(values, schema=list(labels), orient="row"))
        matrix = (read_shares if isinstance(target, Multiclass) else read_flags)(sheet, labels)
    return Truth([], labels, matrix.astype(np.float32), target)
