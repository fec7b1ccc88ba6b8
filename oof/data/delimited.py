"""Delimited text as people save it: any separator, with titles, blank rows and padding."""

import csv
import io
import re
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

from oof.data.dialect import ANY_NUMBER, FRACTION, Dialect, sniff
from oof.data.sheet import MAX_ROWS, UNNAMED, Sheet, refuse_too_many
from oof.errors import OutfoldError, some


def read_delimited(path: Path, content: bytes, expect: str | None, fractions: bool) -> Sheet:
    data = _utf8_lines(path, content)
    try:
        dialect = sniff(data, expect)
    except csv.Error as error:
        raise OutfoldError(f"{path}: {error}; give it a header") from error
    if dialect is None:
        raise OutfoldError(f"{path}: the file is empty; save it again")
    if dialect.separator == " ":
        data = re.sub(rb"(?m)^ +| +$|(?<= ) +", b"", data)
    names = _column_names(path, dialect, fractions)
    last = next(csv.reader([data[data.rfind(b"\n") + 1 :].decode()], delimiter=dialect.separator))
    if any(map(str.strip, last)) and len(last) < len(names):
        line = data.count(b"\n") + 1
        raise OutfoldError(f"{path}, line {line}: the file is cut off in this row; save it again")

    schema: dict[str, type[pl.DataType]] = dict.fromkeys(names, pl.String)
    for name, cell in zip(names, next(iter(dialect.sample), ()), strict=False) if fractions else ():
        if FRACTION.fullmatch(cell) and name.casefold() != (expect or "").casefold():
            schema[name] = pl.Float32  # a quarter of the memory of text
    if dialect.header_line != 1 or data.startswith(b"#"):
        # A plain header, in place of whatever stands above the rows, fixes the width.
        stream = io.BytesIO(data)
        for _ in range(dialect.header_line):
            stream.readline()
        data = dialect.separator.join(map(str, range(len(names)))).encode() + b"\n" + stream.read()
    try:
        frame = pl.read_csv(data, separator=dialect.separator, schema=schema)
    except pl.exceptions.PolarsError:
        frame = _read_by_row(path, data, dialect, names)
    return _without_blanks(path, frame, dialect)


def _utf8_lines(path: Path, data: bytes) -> bytes:
    if len(data) > MAX_ROWS:
        refuse_too_many(path, data.count(b"\n") - 1)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        return data if data.isascii() else data.decode("utf-8-sig").encode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise OutfoldError(f"{path}, line {line}: not UTF-8 text; save it as CSV UTF-8") from error


def _column_names(path: Path, dialect: Dialect, fractions: bool) -> list[str]:
    """Without a header, columns are numbered as an array's are, after any column of ids."""
    if dialect.header is None:
        first, width = [cells[0] for cells in dialect.sample], len(dialect.sample[0])
        counted = all(map(str.isdigit, first)) and len(set(first)) == len(first) and width > 1
        if fractions and not counted and all(map(ANY_NUMBER.fullmatch, first)):
            names = list(map(str, range(width)))
        else:
            names = ["id", *map(str, range(width - 1))]
        if width > 2 and not any(cells[-1] for cells in dialect.sample):  # a trailing separator
            width, names[-1] = width - 1, f"{UNNAMED}{width - 1}"
        return ["id", "label", *names[2:]] if width == 2 and not fractions else names
    names = [name or f"{UNNAMED}{position}" for position, name in enumerate(dialect.header)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        place = f"{path}, line {dialect.header_line}"
        raise OutfoldError(f"{place}: the header repeats {some(repeated)}; name each column once")
    return names


def _read_by_row(path: Path, data: bytes, dialect: Dialect, names: list[str]) -> pl.DataFrame:
    """Ten times slower than Polars, but it accepts loose quoting, and names a bad row's line."""
    reader = csv.reader(
        io.StringIO(data.decode()), delimiter=dialect.separator, skipinitialspace=True, strict=True
    )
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
    lines = dialect.header_line + 1 + np.arange(kept.height)
    sheet = Sheet(path, kept, lines, dialect, numbered=dialect.header is None)
    return sheet.take(np.flatnonzero(~empty.to_numpy())) if empty.any() else sheet
