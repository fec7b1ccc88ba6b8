"""A notebook's arrays and data frames as sheets, a table each, with their rows in one order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.utils import check_array

from ensemble.tasks.tables.wide import Layout, numbered_tables
from oof.data.frames import sheet_of
from oof.data.names import locate, pick
from oof.data.sheet import Sheet
from oof.errors import OutfoldError, some


@dataclass(frozen=True)
class RowOrder:
    """pandas objects join on their index. Everything else goes by position."""

    count: int
    index: Any = None

    @classmethod
    def of(cls, count: int, *given: Any) -> Self:
        """That of the first pandas object among these, or among a dict's values."""
        parts = (p for g in given for p in (g.values() if isinstance(g, Mapping) else [g]))
        return cls(count, next((part.index for part in parts if hasattr(part, "iloc")), None))

    def aligned(self, name: str, values: Any) -> Any:
        if len(values) != self.count:
            raise OutfoldError(f"{name}: {len(values):,} rows where {self.count:,} are expected")
        if self.index is None or not hasattr(values, "iloc") or values.index.equals(self.index):
            return values
        wanted, own = (list(map(str, index)) for index in (self.index, values.index))
        if wanted == own:
            return values
        at = locate(wanted, own)
        if (at < 0).any() or min(len(set(own)), len(set(wanted))) < self.count:
            odd = some(pick(wanted, at < 0)) or "its repeated values"
            raise OutfoldError(
                f"{name}: its index does not match at {odd}; align it, or pass arrays"
            )
        return values.iloc[at]

    def sheet(self, name: str, table: Any) -> Sheet:
        return sheet_of(name, self.aligned(name, table))


def as_frame_or_dict(tables: Any) -> Any:
    """A data frame, a 2-D array or a dict of tables, from any form that `Stacker` takes.

    A 3-D array stays one, for `unstacked`. Frames with two levels of columns become dicts.
    """
    first = tables[0] if isinstance(tables, list | tuple) and tables else None
    if hasattr(first, "columns") or hasattr(first, "iloc"):
        tables = dict(zip(numbered_tables(len(tables)), tables, strict=True))
    if getattr(getattr(tables, "columns", None), "nlevels", 1) == 2:
        tables = {str(name): tables[name] for name in tables.columns.unique(0)}
    if isinstance(tables, Mapping) and not hasattr(tables, "shape"):  # as a sparse matrix has
        if not tables or not all(isinstance(name, str) for name in tables):
            raise OutfoldError("tables: map each model's name to its (rows, labels) predictions")
        return {name: t if hasattr(t, "__len__") else np.asarray(t) for name, t in tables.items()}
    if hasattr(tables, "columns"):
        if len(set(map(str, tables.columns))) < len(tables.columns):
            raise OutfoldError(
                "tables: some columns have the same name; pass a dict of frames, or put each "
                "model's name before its columns"
            )
        return tables
    try:
        return check_array(tables, allow_nd=True, dtype=(np.float64, np.float32))
    except ValueError as error:
        raise OutfoldError(f"tables: {error}") from error


def unstacked(array: Any, rows_first: bool, names: Sequence[str] = ()) -> dict[str, Any]:
    """The tables of a (rows, tables, labels) or (tables, rows, labels) array."""
    tables = list(array.swapaxes(0, 1) if rows_first else array)
    if array.ndim > 3 or (names and len(names) != len(tables)):
        axes = ("rows", len(names) or "tables")[:: 1 if rows_first else -1]
        raise OutfoldError(f"tables: expected ({axes[0]}, {axes[1]}, labels), not {array.shape}")
    return dict(zip(names or numbered_tables(len(tables)), tables, strict=True))


def split_sheet(wide: Sheet, layout: Layout) -> dict[str, Sheet]:
    def table(name: str, columns: Mapping[str, str]) -> Sheet:
        if missing := [column for column in columns if column not in present]:
            raise OutfoldError(f"tables: no column {some(missing)}, which fit was given")
        order = sorted(columns, key=lambda column: (len(columns[column]), columns[column]))
        return Sheet.of(name, pl.DataFrame({columns[c]: wide.frame[c] for c in order}))

    present = set(wide.columns)
    return {name: table(name, columns) for name, columns in layout.items()}
