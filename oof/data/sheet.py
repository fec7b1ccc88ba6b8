"""A table file as text, whose errors name the file, the line and the column."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from oof.arrays import Array
from oof.data.dialect import Dialect
from oof.data.names import MISSING as MISSING
from oof.data.names import encode
from oof.errors import OutfoldError, suggest

UNNAMED = "Unnamed: "  # as pandas calls a column with no name
MAX_ROWS = 20_000_000
HEAD_ROWS, HEAD_CELLS = 200, 50_000
TRUTH_WORDS = {"true": "1", "false": "0", "yes": "1", "no": "0"}


def refuse_too_many(path: Path, rows: int) -> None:
    if rows > MAX_ROWS:
        raise OutfoldError(f"{path}: {rows:,} rows is past the limit of {MAX_ROWS:,}; use a sample")


@dataclass(frozen=True)
class Sheet:
    path: Path
    frame: pl.DataFrame
    lines: Array  # where each row stands in the file
    dialect: Dialect | None = None  # of a delimited file
    numbered: bool = False  # it had no header, so its columns are named by position

    @property
    def unit(self) -> str:
        return "line" if self.dialect else "row"

    @classmethod
    def of(cls, source: Path | str, frame: pl.DataFrame, numbered: bool = False) -> "Sheet":
        return cls(Path(source), frame, np.arange(1, frame.height + 1), numbered=numbered)

    def __len__(self) -> int:
        return self.frame.height

    @cached_property
    def columns(self) -> list[str]:
        return self.frame.columns

    @cached_property
    def _by_folded_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for column in self.columns:
            found[column.casefold()].append(column)
        return dict(found)

    def lookup(self, name: str) -> str | None:
        """The column of this name, in another letter case if that is the only match."""
        alike = self._by_folded_name.get(name.casefold(), [])
        return name if name in alike else alike[0] if len(alike) == 1 else None

    def find(self, name: str) -> str:
        column = self.lookup(name)
        if column is None:
            raise OutfoldError(f"{self.path}: no column {name!r}; {suggest(name, self.columns)}")
        return column

    def error(self, row: int, column: str, problem: str) -> OutfoldError:
        place = f"{self.unit} {self.lines[row]}, column {column!r}"
        return OutfoldError(f"{self.path}, {place}: {problem}")

    def text(self, name: str) -> list[str]:
        """A column's cells without padding. An empty cell is the empty string."""
        return self._text(self.find(name)).to_list()

    def filled(self, name: str) -> list[str]:
        cells = self.text(name)
        if "" in cells:
            raise self.error(cells.index(""), name, "the cell is empty; fill it or remove the row")
        return cells

    def ids(self, name: str) -> list[str]:
        ids = self.filled(name)
        if len(set(ids)) < len(ids):
            first: dict[str, int] = {}
            row = next(row for row, id_ in enumerate(ids) if first.setdefault(id_, row) != row)
            where = f"{self.unit} {self.lines[first[ids[row]]]}"
            raise self.error(row, name, f"the id {ids[row]!r} is also on {where}; keep one row")
        return ids

    def one_row_per_id(self, id_column: str, alike: Sequence[str]) -> "Sheet":
        """The first of each id's rows, which must agree in the columns `alike`."""
        ids = self.filled(id_column)
        rows = encode(ids)
        first = np.unique(rows, return_index=True)[1]
        for name in alike:
            cells = encode(self.text(name))
            if len(differing := np.flatnonzero(cells != cells[first[rows]])):
                row = differing[0]
                where = f"{self.unit} {self.lines[first[rows[row]]]}"
                problem = f"the id {ids[row]!r} has another value on {where}; give its rows one"
                raise self.error(row, name, problem)
        return self.take(first)

    def parse(self, names: Sequence[str], dtype: type[np.floating] = np.float64) -> Array:
        """Columns as numbers, with NaN for any cell that is not one."""
        values = np.empty((len(names), len(self)), dtype)
        for row, name in zip(values, names, strict=True):
            cells = self.cells(column := self.find(name))
            if not cells.dtype.is_float():
                cells = cells.cast(pl.Float64, strict=False)
            with np.errstate(over="ignore"):
                row[:] = (self._typed_numbers(column) if cells.has_nulls() else cells).to_numpy()
        return values.T

    def numbers(self, names: Sequence[str], dtype: type[np.floating] = np.float64) -> Array:
        values = self.parse(names, dtype)
        self.require(np.isfinite(values), names, "is not a finite number; correct the cell")
        return values

    def require(self, good: Array, names: Sequence[str], problem: str) -> None:
        """Refuse the first cell of these columns that is not `good`."""
        if not good.all():
            row, column = map(int, np.argwhere(~good)[0])
            cell = self.text(names[column])[row]
            empty = "the cell is empty; fill it or remove the row"
            raise self.error(row, names[column], f"{cell!r} {problem}" if cell else empty)

    def head(self, rows: int = HEAD_ROWS) -> "Sheet":
        return replace(self, frame=self.frame.head(rows))

    def first_numbers(self, names: Sequence[str]) -> Array:
        """`parse`, on enough rows to tell what the columns hold. The rounded probabilities of a
        rare label may begin with thousands of zeros."""
        return self.head(max(HEAD_ROWS, HEAD_CELLS // max(len(names), 1))).parse(names)

    def take(self, rows: Array) -> "Sheet":
        return replace(self, frame=self.frame[rows], lines=self.lines[rows])

    def is_numeric(self, name: str) -> bool:
        """Whether most filled cells are numbers, so that one bad cell is reported, not skipped."""
        rows = self.head()._filled_rows(name)
        if 2 * len(rows) < min(len(self), HEAD_ROWS):
            rows = self._filled_rows(name)[:HEAD_ROWS]
        return 2 * int(np.isfinite(self.take(rows).parse([name])).sum()) > len(rows)

    def _filled_rows(self, name: str) -> Array:
        gaps = self._text(self.find(name)).str.to_lowercase().is_in(MISSING)
        return np.flatnonzero(~gaps.to_numpy())

    def cells(self, column: str) -> pl.Series:
        """Without its name, since Polars takes names such as * for patterns."""
        cells = self.frame.get_column(column).alias("")
        if cells.dtype.is_nested():  # lists read as they would from a CSV file of the same frame
            return pl.Series(["" if cell is None else str(cell) for cell in cells.to_list()])
        return cells.cast(pl.String) if cells.dtype in (pl.Categorical, pl.Enum) else cells

    def _text(self, column: str) -> pl.Series:
        return self.cells(column).cast(pl.String).str.strip_chars().fill_null("")

    def _typed_numbers(self, column: str) -> pl.Series:
        """Numbers as people type them: padded, with a decimal comma, or as true and false."""
        text = self._text(column).str.to_lowercase().replace(TRUTH_WORDS)
        text = text.str.replace("\N{MINUS SIGN}", "-")
        with_comma = text.filter(text.str.contains(",", literal=True))
        # 1,234 could be either a thousand or a fraction, unless another cell settles it.
        if not with_comma.str.contains(r"^-?[1-9]\d{0,2},\d{3}$").all():
            text = text.str.replace(",", ".", literal=True)
        return text.cast(pl.Float64, strict=False)
