"""What separates a delimited file's cells, and where its header is, if it has one."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice, takewhile

from oof.data.names import ID_NAME, IMAGE_EXTENSION, MISSING

SEPARATORS = "\t;|,"  # on a tie the earlier wins, since commas also occur in numbers
SAMPLE_LINES = 40
COMMENT = "# "  # numpy.savetxt puts this before its header
ANY_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
FRACTION = re.compile(r"-?(0\.\d+|\d{1,2}\.\d{3,}|\d(\.\d+)?[eE][-+]\d+)")

Row = tuple[int, list[str]]  # the line on which it ends, from 1, and its cells

csv.field_size_limit(2**31 - 1)  # run-length codes outgrow the default of 131,072 characters


@dataclass(frozen=True)
class Dialect:
    separator: str
    header: list[str] | None  # None if the file has none
    header_line: int  # the last line before the rows, from 1
    sample: list[list[str]]  # the first rows


def sniff(data: bytes, expect: str | None = None) -> Dialect | None:
    """The dialect of a UTF-8 file; None if it is blank. `expect` is a name in its header."""
    lines = [line.decode() for line in islice(io.BytesIO(data), SAMPLE_LINES)]
    separator, rows = _split(lines)
    if not rows:
        return None
    widths = Counter(width for _, cells in rows if (width := _width(cells)) > 1)
    usual, wanted = max(widths, key=widths.__getitem__, default=1), (expect or "").casefold()
    named = [row for row in rows if wanted and wanted in map(str.casefold, row[1])]
    line, header = next(chain(named, (row for row in rows if _width(row[1]) >= usual)))
    below = [cells for at, cells in rows if at > line]
    # "0" and "1" name the columns of a file with no header, and are common values too.
    stated = (named and not wanted.isdigit()) or lines[line - 1].startswith(COMMENT)
    if stated or not _holds_values(header, below):
        return Dialect(separator, header, line, below)
    # Rows whose last cell is empty are as narrow as a title.
    above = [row for row in reversed(rows) if row[0] < line]
    for at, _ in takewhile(lambda row: _holds_values(row[1], [header, *below]), above):
        line = at
    skipped = (cells for at, cells in above if at < line and not lines[at - 1].startswith("#"))
    if any(_width(cells) > 1 or cells[0].isidentifier() for cells in skipped):  # it is no title
        raise csv.Error(f"line {line} holds values, and no line above it names all its columns")
    return Dialect(separator, None, line - 1, [header, *below])


def _split(lines: list[str]) -> tuple[str, list[Row]]:
    """The separator that the most lines agree on, and the rows under it."""
    parsed = {mark: _rows(lines, mark) for mark in SEPARATORS if mark in "".join(lines)}
    separator = max(parsed, key=lambda mark: _agreement(parsed[mark]), default=",")
    rows = parsed.get(separator) or _rows(lines, separator)
    values = [cells for at, cells in rows if not lines[at - 1].startswith("#")]
    if all(len(cells) == 1 for cells in values) and _aligned([c[0].split() for c in values]):
        return " ", _rows([line.strip() + "\n" for line in lines], " ")
    return separator, rows


def _aligned(rows: Sequence[list[str]]) -> bool:
    """Whether spaces separate columns, as numpy.savetxt writes them, and are not within ids."""
    if len({len(cells) for cells in rows}) != 1 or len(rows[0]) < 2:
        return False
    rows = rows if ANY_NUMBER.fullmatch(rows[0][-1]) else rows[1:] or rows  # below a header
    first = [cells[0] for cells in rows]
    starts_a_row = len(set(first)) == len(first) or all(map(ANY_NUMBER.fullmatch, first))
    return starts_a_row and all(ANY_NUMBER.fullmatch(cells[-1]) for cells in rows)


def _rows(lines: list[str], separator: str) -> list[Row]:
    bare = (line.removeprefix(COMMENT) for line in lines)
    reader = csv.reader(bare, delimiter=separator, skipinitialspace=True)
    rows = ((reader.line_num, list(map(str.strip, cells))) for cells in reader)
    return [(line, cells) for line, cells in rows if any(cells)]


def _width(cells: list[str]) -> int:
    """Spreadsheets pad a title with empty cells, which do not count."""
    return next(width for width in range(len(cells), 0, -1) if cells[width - 1])


def _agreement(rows: list[Row]) -> int:
    return max(Counter(len(cells) for _, cells in rows if len(cells) > 1).values(), default=0)


def _holds_values(cells: list[str], below: Sequence[list[str]]) -> bool:
    """Whether some cell looks like the values under it, and none like a name for them."""
    if not below or not cells[0]:
        return False
    # pandas heads an array's columns 0, 1, 2..., which the first of counted rows can look like.
    if cells == list(map(str, range(len(cells)))) and below[0][0] != "1":
        return False
    columns = ([row[at] for row in below if at < len(row)] for at in range(len(cells)))
    verdicts = set(map(_is_value, cells, columns))
    return True in verdicts and False not in verdicts


def _is_value(cell: str, column: list[str]) -> bool | None:
    """None where the column cannot tell."""
    column = [other for other in column if other.lower() not in MISSING]
    if cell.lower() in MISSING or not column:
        return None
    if ID_NAME.search(cell) and cell not in column:
        return False
    if all(map(ANY_NUMBER.fullmatch, column)):
        return bool(ANY_NUMBER.fullmatch(cell))
    if not _has_digits(cell) and not IMAGE_EXTENSION.search(cell):
        if all(_has_digits(other) or IMAGE_EXTENSION.search(other) for other in column):
            return False
        return cell in column or None
    alike = (_shape(other) == _shape(cell) for other in column)
    hashes = {len(other) for other in column} == {len(cell)}
    return any(alike) or hashes or bool(IMAGE_EXTENSION.search(cell)) or None


def _has_digits(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)
