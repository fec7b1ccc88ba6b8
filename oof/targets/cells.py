"""Target cells that are not plain labels: those that are unknown, and counts of votes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from oof.arrays import Array
from oof.data.sheet import Sheet
from oof.errors import OutfoldError, some
from oof.spelling import canonical
from oof.targets.base import Target, Truth


def read_cells(
    ids: list[str],
    sheet: Sheet,
    columns: Sequence[str],
    target: Target,
    separator: str | None,
    unknown: Sequence[str],
    votes: str | int | None,
) -> Truth:
    """`unknown` lists the cells that are no answer. `votes` is the number of voters, or the
    column that holds it, where the cells count those who said yes."""
    known = known_cells(sheet, columns, unknown)
    by_cell = len(columns) > 1 and target.name in ("multilabel", "regression")
    if not by_cell:
        known = np.asarray(known.all(axis=1, keepdims=True))
    if not known.any():
        raise OutfoldError(f"{sheet.path}: all of {some(columns)} is unknown; check [data] unknown")
    # Unknown cells are given a value that can be read, and are cleared afterwards.
    if by_cell and not known.all():
        sheet = _with_numbers(sheet, columns, np.where(known, sheet.parse(columns), 0), ~known)
    elif not known.all():
        sheet = sheet.take(np.where(known[:, 0], np.arange(len(sheet)), known.argmax()))
    if votes:
        sheet = _with_numbers(sheet, columns, _vote_shares(sheet, columns, votes), known | True)
    truth = target.read(ids, sheet, columns, separator)
    if known.all():
        return truth
    known = np.broadcast_to(known, truth.y.shape).copy()
    return replace(truth, y=truth.y * known, known=known)


def known_cells(sheet: Sheet, columns: Sequence[str], unknown: Sequence[str]) -> Array:
    known = np.ones((len(sheet), len(columns)), bool)
    wanted = {canonical(cell.strip()) for cell in unknown}
    for at, column in enumerate(columns if unknown else ()):
        cells = pl.Series(sheet.text(column))
        known[:, at] = ~cells.is_in([c for c in cells.unique() if canonical(c) in wanted])
    return known


def _vote_shares(sheet: Sheet, columns: Sequence[str], votes: str | int) -> Array:
    counts = sheet.numbers(columns)
    sheet.require(counts >= 0, columns, "is no count; correct it, or list it under [data] unknown")
    if votes == 1:
        return np.minimum(counts, 1)
    voters = sheet.numbers([votes]) if isinstance(votes, str) else np.array([[votes]])
    if isinstance(votes, str):
        sheet.require(voters > 0, [votes], "is no number of voters; correct it")
    sheet.require(counts <= voters, columns, "is more than there are voters; check [data] votes")
    return counts / voters


def _with_numbers(sheet: Sheet, columns: Sequence[str], values: Array, where: Array) -> Sheet:
    """Other cells keep their text, so that a message can quote them."""
    changed = {}
    for column, new, mask in zip(
        columns, values.T, np.broadcast_to(where, values.shape).T, strict=True
    ):
        old = sheet.cells(name := sheet.find(column)).cast(pl.String)
        changed[name] = pl.Series(new).cast(pl.String).zip_with(pl.Series(mask), old)
    frame = pl.DataFrame({c.name: changed.get(c.name, c) for c in sheet.frame})
    return replace(sheet, frame=frame)
