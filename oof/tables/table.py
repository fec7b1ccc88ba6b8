"""One model's predictions: out of fold for training rows, and for test rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

import polars as pl

from oof.arrays import Array
from oof.data.files import write_sheet
from oof.data.names import locate, pick
from oof.errors import OutfoldError, some

Status: TypeAlias = Literal["verified", "unverified", "foreign"]
PREFIX = "pred_"


@dataclass(frozen=True)
class Predictions:
    source: str  # names the file in messages
    ids: list[str]
    values: Array  # (rows, labels), float32
    folds: Array | None = None  # the folds they were made on, if the file says

    def at(self, ids: Sequence[str]) -> Array:
        found = locate(ids, self.ids)
        if (found < 0).any():
            missing = some(pick(ids, found < 0))
            raise OutfoldError(f"{self.source}: no row for {missing}; predict every test id")
        return self.values[found]


@dataclass(frozen=True)
class Table:
    labels: tuple[str, ...]
    oof: Predictions | None
    test: Predictions | None


def write_table(table: Table, folder: Path) -> list[Path]:
    """As oof.csv and test.csv, which a teammate's recipe can name as they are."""
    written = []
    for name, rows in (("oof", table.oof), ("test", table.test)):
        if rows:
            folds = {} if rows.folds is None else {"fold": rows.folds}
            values = zip((PREFIX + label for label in table.labels), rows.values.T, strict=True)
            written.append(folder / f"{name}.csv")
            write_sheet(written[-1], pl.DataFrame({"id": rows.ids, **folds, **dict(values)}))
    return written
