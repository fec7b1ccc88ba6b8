"""Which id, and which fold, each row of an imported file belongs to."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from oof.arrays import Array
from oof.data.arrays import is_array_file, load_arrays, read_array
from oof.data.files import expand, read_sheet, read_sheets
from oof.data.fold_column import fold_column
from oof.data.names import ID_NAME, encode, locate, pick
from oof.data.sheet import UNNAMED, Sheet
from oof.errors import OutfoldError, some
from oof.folds.registry import fold_numbers
from oof.models.imported.settings import ImportedSettings


def open_files(settings: ImportedSettings, id_column: str, test: bool) -> list[Sheet]:
    """The OOF or test files, with any separate files of ids joined to them."""
    patterns, id_files, array = settings.oof, settings.ids, settings.array
    if test:
        patterns, id_files, array = settings.test, settings.test_ids, settings.test_array
    name = settings.id or id_column
    sheets = []
    for path in expand(patterns):
        sheets += (
            read_array(path, array, test)
            if is_array_file(path)
            else read_sheets(path, name, fractions=True)
        )
    lists = [_read_ids(path, name) for path in expand(id_files)]
    if not lists:
        return sheets
    ids = [id_ for each in lists for id_ in each] * (len(sheets) if test and len(lists) == 1 else 1)
    ends = np.cumsum([len(sheet) for sheet in sheets])
    if len(ids) != ends[-1]:
        raise OutfoldError(
            f"{id_files[0]}: {len(ids):,} ids for {ends[-1]:,} rows; save both again"
        )
    return [
        with_ids(sheet, name, ids[end - len(sheet) : end])
        for sheet, end in zip(sheets, ends, strict=True)
    ]


def with_ids(sheet: Sheet, name: str, ids: Sequence[str]) -> Sheet:
    others = [cells for cells in sheet.frame if cells.name != name]
    return replace(sheet, frame=pl.DataFrame([*others, pl.Series(name, ids)]))


def find_id_column(
    sheet: Sheet, stated: str | None, usual: str, known: Sequence[str] | None
) -> str | None:
    """The stated column, the one named as in the labels file, or the one that holds known ids."""
    if stated and sheet.dialect and not sheet.numbered:
        return sheet.find(stated)
    if column := sheet.lookup(stated or usual):
        return column
    head, folds = sheet.head(), fold_column(sheet)
    columns = [
        cells.name
        for cells in head.frame
        if not cells.dtype.is_float() and cells.name != folds and _could_be_id(head, cells.name)
    ]
    if known is not None:
        columns = [c for c in columns if (locate(head.text(c), known) >= 0).any()] or [
            column for column in columns if ID_NAME.search(column)
        ]
    columns = [column for column in columns if ID_NAME.search(column)] or columns
    if len(columns) > 1:
        raise OutfoldError(f"{sheet.path}: which of {some(columns)} is the id? Set the key `id`")
    return columns[0] if columns else None


def _could_be_id(head: Sheet, column: str) -> bool:
    cells = head.text(column)
    if len(set(cells)) < len(cells) and not ID_NAME.search(column):
        return False
    if not head.is_numeric(column):
        return True
    # A saved row index looks like integer ids, and would pair the wrong rows.
    counter = column.startswith(UNNAMED) or column == "index"
    return not (counter and cells[:2] == ["0", "1"]) and not re.search(
        r"[.,]\d|e-", " ".join(cells)
    )


def ids_in_order(
    sheets: list[Sheet], settings: ImportedSettings, ids: Sequence[str] | None, role: str
) -> list[str]:
    """`ids` must be in an order that a file of the user's gave, never in one that we chose."""
    path, rows = sheets[0].path, sum(map(len, sheets))
    if settings.order is None:
        raise OutfoldError(
            f'{path}: its rows have no known ids; set the table\'s `order` to "train" (as in the '
            f'labels and sample files) or "fold", or set its `{role}ids` or `id` key'
        )
    if ids is None:
        raise OutfoldError(
            f"{path}: its rows have no ids, and no file gives their order; name the sample "
            "submission ([data] sample_submission, or --sample), or set the table's `test_ids`"
        )
    if rows != len(ids):
        raise OutfoldError(f"{path}: {rows:,} rows for {len(ids):,} ids; set the key `{role}ids`")
    return list(ids)


def in_fold_order(
    sheets: list[Sheet], ids: list[str], folds: Array | None
) -> tuple[list[str], Array]:
    path, lengths = sheets[0].path, [len(sheet) for sheet in sheets]
    if folds is None:
        raise OutfoldError(f"{path}: fold order needs the folds; name their file with `folds`")
    sizes = np.unique(folds, return_counts=True)[1].tolist()
    if len(sheets) > 1 and sizes != lengths:
        raise OutfoldError(
            f"{path}: the files have {lengths} rows and the folds {sizes}; "
            "name the folds that they were made on with the key `folds`"
        )
    order = np.argsort(folds, kind="stable")
    return pick(ids, order), folds[order]


def stated_folds(sheets: list[Sheet]) -> Array | None:
    """From a fold column, or else from there being a file per fold."""
    columns = [fold_column(sheet) for sheet in sheets]
    if len(sheets) == 1:
        return fold_numbers(sheets[0], columns[0]) if columns[0] else None
    cells: list[object] = []
    for position, (sheet, column) in enumerate(zip(sheets, columns, strict=True)):
        cells += sheet.filled(column) if column else [position] * len(sheet)
    return encode(cells)


def _read_ids(path: Path, id_column: str) -> list[str]:
    if is_array_file(path):
        return next(iter(load_arrays(path).values())).ravel().astype(str).tolist()
    sheet = read_sheet(path, id_column)
    return sheet.text(sheet.columns[0] if len(sheet.columns) == 1 else id_column)
