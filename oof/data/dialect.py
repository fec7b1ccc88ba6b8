"""Where a delimited file's header is, and what separates its cells."""

import csv
import io
from collections import Counter
from dataclasses import dataclass
from itertools import chain, islice

SEPARATORS = "\t;|,"  # on a tie the earlier wins, since commas also occur in numbers
SAMPLE_LINES = 40


@dataclass(frozen=True)
class Dialect:
    separator: str
    header: list[str]
    header_line: int  # the line on which the header ends, from 1
    first_row: list[str]


def sniff(data: bytes, expect: str | None = None) -> Dialect | None:
    """The dialect of a UTF-8 file; None if it is blank. `expect` is a name in its header."""
    lines = [line.decode() for line in islice(io.BytesIO(data), SAMPLE_LINES)]
    present = [separator for separator in SEPARATORS if separator in "".join(lines)] or [","]
    parsed = {separator: _rows(lines, separator) for separator in present}
    separator = max(present, key=lambda s: _agreement(parsed[s]))
    rows = parsed[separator]
    if not rows:
        return None
    widths = Counter(width for _, cells in rows if (width := _width(cells)) > 1)
    usual, wanted = max(widths, key=widths.__getitem__, default=1), (expect or "").casefold()
    named = (row for row in rows if wanted and wanted in map(str.casefold, row[1]))
    line, header = next(chain(named, (row for row in rows if _width(row[1]) >= usual)))
    return Dialect(separator, header, line, next((cells for at, cells in rows if at > line), []))


def _rows(lines: list[str], separator: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = ((reader.line_num, list(map(str.strip, cells))) for cells in reader)
    return [(line, cells) for line, cells in rows if any(cells)]


def _width(cells: list[str]) -> int:
    """Spreadsheets pad a title with empty cells, which do not count."""
    return next(width for width in range(len(cells), 0, -1) if cells[width - 1])


def _agreement(rows: list[tuple[int, list[str]]]) -> int:
    return max(Counter(len(cells) for _, cells in rows if len(cells) > 1).values(), default=0)
