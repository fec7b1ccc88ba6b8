"""The saved `id,fold` file that every model shares."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from oof.arrays import Array
from oof.data.files import read_sheet, write_sheet
from oof.data.fold_column import fold_column
from oof.data.names import encode, locate, natural_order, pick
from oof.data.sheet import UNNAMED, Sheet
from oof.errors import OutfoldError, some
from oof.folds.splits import TRAIN_ONLY
from oof.store import digest


def fingerprint(ids: Sequence[str], folds: Array) -> str:
    """A name for the partition, which neither the rows' order nor the folds' numbers affect."""
    order = sorted(range(len(ids)), key=ids.__getitem__)
    return digest([[ids[row] for row in order], encode(folds[order].tolist()).tolist()])[:12]


def same_partition(a: Array, b: Array) -> bool:
    if len(a) != len(b):
        return False
    a, b = renumber(a), renumber(b)
    return not len(a) or not (_are_cut(a, b).any() or _are_cut(b, a).any())


def renumber(folds: Array) -> Array:
    """Numbered from 0 without gaps, in the same order."""
    if len(folds) and folds.dtype.kind == "i" and 0 <= folds.min() <= folds.max() < len(folds):
        return (np.cumsum(np.bincount(folds) > 0) - 1)[folds]  # which needs no sort
    return np.unique(folds, return_inverse=True)[1]


def _are_cut(folds: Array, groups: Array) -> Array:
    """Marks at least one row of each group that lies in several folds."""
    one_fold = np.empty(groups.max() + 1, folds.dtype)
    one_fold[groups] = folds
    return folds != one_fold[groups]


def split_groups(folds: Array, groups: Array | None) -> str | None:
    """How many groups these folds cut, in words; None if they cut none."""
    if groups is None or not (marked := _are_cut(folds, groups)).any():
        return None
    cut = np.unique(groups[marked])
    rows, total = np.isin(groups, cut).sum(), len(np.unique(groups))
    return f"{len(cut):,} of {total:,} groups ({rows:,} rows)"


def fold_numbers(sheet: Sheet, column: str) -> Array:
    """The folds as numbers, whether they are written 0, 1.0 or fold_2."""
    if not sheet.is_numeric(column):
        cells = sheet.filled(column)
        return locate(cells, natural_order(set(cells)))
    values = sheet.numbers([column])
    whole = (values >= TRAIN_ONLY) & (values == np.round(values))
    sheet.require(whole, [column], "is not a fold number; give the row a fold or remove it")
    return values[:, 0].astype(np.intp)


def read_registry(
    path: Path, id_column: str, likely_ids: list[str] | None = None
) -> tuple[list[str], Array]:
    """`likely_ids` are distinct ids that the file may list in that order, which saves time."""
    sheet = read_sheet(path, expect="fold")
    named = [column for column in sheet.columns if not column.startswith(UNNAMED)]
    column = fold_column(sheet) or (named[-1] if len(named) == 2 else sheet.find("fold"))
    others = [name for name in (*named, *sheet.columns) if name != column]
    if not others:
        raise OutfoldError(f"{path}: there is no id column; save the folds as id,fold")
    id_column = sheet.lookup(id_column) or sheet.lookup("id") or others[0]
    if likely_ids and sheet.cells(id_column).equals(pl.Series(likely_ids)):
        return likely_ids, fold_numbers(sheet, column)
    return sheet.ids(id_column), fold_numbers(sheet, column)


def write_registry(path: Path, ids: Sequence[str], folds: Array) -> None:
    write_sheet(path, pl.DataFrame({"id": ids, "fold": folds}))


def folds_of(path: Path, ids: Sequence[str], id_column: str) -> Array:
    """The folds that a user's file gives these ids."""
    saved_ids, saved = read_registry(path, id_column)
    at = locate(ids, saved_ids)
    if (at < 0).any():
        raise OutfoldError(f"{path}: no fold for {some(pick(ids, at < 0))}; add a row for each")
    return saved[at]
