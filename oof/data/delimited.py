"""Delimited text as people save it: any separator, with titles, blank rows and padding."""

import csv
import io
import re
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
from fsspec.compression import compr
from fsspec.utils import infer_compression

from oof.data.dialect import Dialect, sniff
from oof.data.sheet import MAX_ROWS, UNNAMED, Sheet, refuse_too_many
from oof.errors import OutfoldError, some

MAX_BYTES = 4 << 30
FRACTION = re.compile(r"-?(0\.\d+|\d{1,2}\.\d{3,}|\d(\.\d+)?[eE]-\d+)")


def read_delimited(path: Path, expect: str | None, fractions: bool) -> Sheet:
    data = _text_bytes(path)
    dialect = sniff(data, expect)
    if dialect is None:
        raise OutfoldError(f"{path}: the file is empty; save it again")
    names = [name or f"{UNNAMED}{position}" for position, name in enumerate(dialect.header)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        place = f"{path}, line {dialect.header_line}"
        raise OutfoldError(f"{place}: the header repeats {some(repeated)}; name each column once")
    last = next(csv.reader([data[data.rfind(b"\n") + 1 :].decode()], delimiter=dialect.separator))
    if any(map(str.strip, last)) and len(last) < len(names):
        line = data.count(b"\n") + 1
        raise OutfoldError(f"{path}, line {line}: the file is cut off in this row; save it again")

    text: dict[str, type[pl.DataType]] = dict.fromkeys(names, pl.String)
    cells = zip(names, dialect.first_row, strict=False) if fractions else ()
    typed = {
        name: pl.Float32
        for name, cell in cells
        if FRACTION.fullmatch(cell) and name.casefold() != (expect or "").casefold()
    }
    if dialect.header_line > 1:
        # A plain header in place of the title and the real one fixes the width.
        stream = io.BytesIO(data)
        for _ in range(dialect.header_line):
            stream.readline()
        data = dialect.separator.join(map(str, range(len(names)))).encode() + b"\n" + stream.read()
    for schema in (text | typed, text) if typed else (text,):
        try:
            frame = pl.read_csv(data, separator=dialect.separator, schema=schema)
            break
        except pl.exceptions.PolarsError:
            continue
    else:
        frame = _read_by_row(path, data, dialect, names)
    return _without_blanks(path, frame, dialect)


def _text_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        stream = compr[infer_compression(path.name.lower())](file, mode="r")
        size = path.stat().st_size
        if stream is not file:
            size = stream.seek(MAX_BYTES + 1)  # unpacks without keeping, and stops at the end
            stream.seek(0)
        if size > MAX_BYTES:
            raise OutfoldError(
                f"{path}: past the limit of {MAX_BYTES >> 30} GB of text; use Parquet"
            )
        data = stream.read()
    if len(data) > MAX_ROWS:
        refuse_too_many(path, data.count(b"\n") - 1)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        if not data.isascii():
            data = data.decode("utf-8-sig").encode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise OutfoldError(f"{path}, line {line}: not UTF-8 text; save it as CSV UTF-8") from error
    return data


def _read_by_row(path: Path, data: bytes, dialect: Dialect, names: list[str]) -> pl.DataFrame:
    """For files that the fast reader rejects: accept loose quoting, and name a bad row's line."""
    reader = csv.reader(io.StringIO(data.decode()), delimiter=dialect.separator, strict=True)
    rows: list[list[str]] = []
    try:
        next(reader)
        for cells in reader:
            if any(map(str.strip, cells[len(names) :])):
                raise csv.Error(f"{len(cells)} cells under a header of {len(names)}")
            rows.append((cells + [""] * len(names))[: len(names)])
    except csv.Error as error:
        line = dialect.header_line + len(rows) + 1
        raise OutfoldError(f"{path}, line {line}: {error}; check its quotes") from error
    return pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")


def _without_blanks(path: Path, frame: pl.DataFrame, dialect: Dialect) -> Sheet:
    def blank(column: pl.Series) -> pl.Series:
        if column.dtype.is_float():
            return column.alias("").is_null()
        return column.alias("").str.strip_chars().fill_null("") == ""

    columns = frame.get_columns()
    empty = blank(columns[-1])
    for column in columns:
        if empty.any():
            empty &= blank(column)
    kept = pl.DataFrame([c for c in columns if not (c.name.startswith(UNNAMED) and blank(c).all())])
    sheet = Sheet(path, kept, dialect.header_line + 1 + np.arange(kept.height), dialect)
    return sheet.take(np.flatnonzero(~empty.to_numpy())) if empty.any() else sheet
