"""Several tables side by side in one frame or array, as scikit-learn passes its `X`."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from os.path import commonprefix
from typing import TypeAlias

import numpy as np

from oof.data.fold_column import fold_column
from oof.data.names import ID_NAME
from oof.data.sheet import Sheet
from oof.errors import OutfoldError, some
from oof.targets import Truth

# For each table, its columns in the wide frame and the name that each has within the table.
Layout: TypeAlias = dict[str, dict[str, str]]
MARKS = "_ .:/|-"
LONE_TABLE = "table"


def prediction_columns(sheet: Sheet, metadata: Sequence[str]) -> list[str]:
    """All but the ids, the folds and the metadata."""
    ids = (c for c in sheet.columns if ID_NAME.search(c) and not sheet.frame[c].dtype.is_float())
    others = {*ids, fold_column(sheet), *map(sheet.find, metadata)}
    if not (columns := [column for column in sheet.columns if column not in others]):
        raise OutfoldError(f"tables: none of {some(sheet.columns)} holds predictions")
    return columns


def find_layout(sheet: Sheet, columns: Sequence[str], truth: Truth) -> Layout:
    """By the columns' names where those hold the labels, and otherwise in runs of a table each."""
    labels, count = truth.labels, len(truth.labels)
    if count == 1:
        return _one_label(sheet, columns, truth)
    numbers = [str(position) for position in range(count)]
    unnamed = all(map(str.isdigit, columns)) and set(columns) != set(labels)
    for names in () if unnamed else (labels, numbers):
        for at_end in (True, False):
            if layout := _by_name(columns, set(names), at_end):
                return layout
    if (unnamed or list(labels) == numbers) and len(columns) % count == 0:
        return _in_runs(columns, count)
    if unnamed:
        raise OutfoldError(
            f"tables: {len(columns)} columns for {count} labels; put whole tables side by side, "
            "or set task"
        )
    odd = [c for c in columns if not any(_by_name([c], labels, end) for end in (True, False))]
    raise OutfoldError(
        f"tables: cannot tell the model and the label of {some(odd or columns)}; name columns "
        f"like 'resnet_{labels[0]}', and list any metadata in feature_columns"
    )


def _one_label(sheet: Sheet, columns: Sequence[str], truth: Truth) -> Layout:
    """Each column is a table, unless they come in the pairs that `predict_proba` gives."""
    if truth.target.probabilistic and len(columns) % 2 == 0:
        values = sheet.numbers(columns)
        if np.allclose(values[:, ::2] + values[:, 1::2], 1, atol=1e-3):
            classes = truth.classes or ("0", "1")
            return _by_name(columns, classes, at_end=True) or _in_runs(columns, 2)
    return {_table_name(column): {column: "0"} for column in columns}


def _by_name(columns: Sequence[str], labels: Collection[str], at_end: bool) -> Layout:
    """Empty unless every column is a table's name and a label."""
    layout: Layout = defaultdict(dict)
    for column in columns:
        splits = ((table, label) for table, label in _splits(column, at_end) if label in labels)
        table, label = next(splits, ("", None))
        own = layout[table.strip(MARKS) or LONE_TABLE]
        if label is None or label in own.values():
            return {}
        own[column] = label
    return dict(layout)


def _splits(column: str, at_end: bool) -> Iterator[tuple[str, str]]:
    """Each way to read a name as a table and a label, the longest label first."""
    yield "", column
    if at_end:  # after a mark, or where a number begins
        starts = re.finditer(rf"(?<=[{MARKS}])|(?<=\D)(?=\d+$)", column)
        yield from ((column[: start.end()], column[start.end() :]) for start in starts)
    else:
        ends = reversed([mark.start() for mark in re.finditer(f"[{MARKS}]", column)])
        yield from ((column[end:], column[:end]) for end in ends)


def _in_runs(columns: Sequence[str], width: int) -> Layout:
    runs = [columns[start : start + width] for start in range(0, len(columns), width)]
    names = [commonprefix(list(run)).strip(MARKS) for run in runs]  # noqa: RUF071 (no paths)
    if len(set(names)) < len(names) or any(not name or name.isdigit() for name in names):
        names = numbered_tables(len(runs))
    return {
        name: {column: str(position) for position, column in enumerate(run)}
        for name, run in zip(names, runs, strict=True)
    }


def _table_name(column: str) -> str:
    return f"{LONE_TABLE}{column}" if column.isdigit() else column


def numbered_tables(count: int) -> list[str]:
    return [_table_name(str(number)) for number in range(count)]
