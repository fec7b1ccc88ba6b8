"""Arrays and data frames from a notebook, as sheets."""

from typing import Any

import numpy as np
import polars as pl

from oof.data.sheet import Sheet
from oof.errors import OutfoldError


def sheet_of(name: str, table: Any) -> Sheet:
    """A pandas or Polars frame keeps its columns; an array's are 0, 1, 2..."""
    if not hasattr(table, "columns"):
        values = np.asarray(table)
        if values.ndim not in (1, 2) or values.dtype.kind not in "biuf" or not values.size:
            raise OutfoldError(
                f"{name}: expected numbers shaped (rows, labels), not {values.dtype} {values.shape}"
            )
        kind = np.float32 if values.dtype == np.float32 else float
        numbered = enumerate(values.reshape(len(values), -1).T.astype(kind, order="C"))
        frame = pl.DataFrame({str(position): column for position, column in numbered})
        return Sheet.of(name, frame, numbered=True)
    columns = {str(column): np.asarray(table[column]) for column in table.columns}
    plain = {c: v if v.dtype.kind in "biuf" else v.astype(str) for c, v in columns.items()}
    return Sheet.of(name, pl.DataFrame(plain))


def index_of(table: Any) -> list[str] | None:
    """The row labels of a pandas object."""
    return list(map(str, table.index)) if hasattr(table, "iloc") else None
