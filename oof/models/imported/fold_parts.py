"""A test file that holds every fold's predictions, cut into its folds."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from oof.data.arrays import PREDICTION_NAME, ArraySheet
from oof.data.fold_column import fold_column
from oof.data.names import encode
from oof.data.sheet import Sheet
from oof.models.imported.columns import spellings, without_spreads

FOLD_MARK = re.compile(r"[-_. ]?(?:k?fold|(?<![a-z])f)[-_ ]?(\d+)", re.IGNORECASE)
NUMBER_MARK = re.compile(r"[-_. ]?(\d+)$")
UNNAMED_PREDICTION = "pred"


def fold_sheets(
    sheet: Sheet, id_column: str | None, labels: Sequence[str], classes: Sequence[str], rows: int
) -> list[Sheet]:
    """The sheet itself, unless it has a block of rows per fold or is an array of folds.
    `rows` is the number of test ids, if they are known."""
    if isinstance(sheet, ArraySheet):
        return _array_parts(sheet, classes, rows) if len(labels) == 1 else [sheet]
    folds = fold_column(sheet)
    if id_column and folds and len(set(sheet.text(id_column))) < len(sheet):
        codes = encode(sheet.text(folds))
        return [sheet.take(np.flatnonzero(codes == code)) for code in range(codes.max() + 1)]
    return [sheet]


def fold_columns(
    sheet: Sheet, id_column: str | None, labels: Sequence[str], classes: Sequence[str]
) -> list[dict[str, str]]:
    """For each fold, its columns by their names without the fold. Empty if no column has one."""
    if isinstance(sheet, ArraySheet):
        return []
    columns = [c for c in sheet.columns if c not in (id_column, *labels, *classes)]
    parts = _by_mark(columns, FOLD_MARK)
    numbered = len(labels) == 1 and not parts
    if numbered:  # two such columns may be a binary target's classes
        parts = _by_mark(columns, NUMBER_MARK)
        parts = parts if len(parts) > max(len(classes), 1) else []
    if not parts or (len(labels) > 1 and not spellings(labels, classes, list(parts[0]))):
        return []
    marked = {id_column, *(column for part in parts for column in part.values())}
    rest = [column for column in sheet.columns if column not in marked]
    # The user's own average wins. The sample's placeholder does only over columns such as dim_1.
    unsure = numbered and not any(
        name in labels or PREDICTION_NAME.search(name) for name in parts[0]
    )
    others = [column for column in rest if unsure or sheet.cells(column).n_unique() > 2]
    others = without_spreads(others, [*labels, *classes])
    return [{column: column for column in rest}] if spellings(labels, classes, others) else parts


def renamed(sheet: Sheet, columns: Mapping[str, str]) -> Sheet:
    """Only one fold's columns, under their names without the fold."""
    return replace(sheet, frame=pl.DataFrame({n: sheet.cells(c) for n, c in columns.items()}))


def _array_parts(sheet: ArraySheet, classes: Sequence[str], rows: int) -> list[Sheet]:
    """One label's predictions, shaped (folds, rows) or (rows, folds)."""
    width = sheet.values.shape[1]
    if len(sheet) != rows == width:
        return [ArraySheet.around(sheet.path, fold) for fold in sheet.values]
    if width > max(len(classes), 1):
        return [replace(sheet, values=sheet.values[:, fold, None]) for fold in range(width)]
    return [sheet]


def _by_mark(columns: Sequence[str], mark: re.Pattern[str]) -> list[dict[str, str]]:
    """For each fold, its columns by their names without the mark. Every fold must have the same."""
    parts: dict[str, dict[str, str]] = defaultdict(dict)
    for column in columns:
        if found := mark.search(column):
            name = mark.sub("", column, count=1).strip("-_. ") or UNNAMED_PREDICTION
            parts[found[1]][name] = column
    alike = len({frozenset(part) for part in parts.values()}) == 1
    return list(parts.values()) if alike and len(parts) > 1 else []
