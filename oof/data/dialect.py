"""Where a delimited file's header is, and what separates its cells."""

import csv
import io
from collections import Counter
from dataclasses import dataclass
from itertools import islice

SEPARATORS = "\t;|,"  # on a tie the earlier wins, since commas also occur in numbers
SAMPLE_LINES = 60


@dataclass(frozen=True)
class Dialect:
    separator: str
    header: list[str]
    header_line: int  # the line on which the header ends, from 1


def sniff(data: bytes, expect: str | None = None) -> Dialect | None:
    """The dialect of a UTF-8 file; None if it is blank. `expect` is a name in its header."""
    lines = [line.decode("utf-8-sig") for line in islice(io.BytesIO(data), SAMPLE_LINES)]
    parsed = {separator: _rows(lines, separator) for separator in SEPARATORS}
    separator = max(SEPARATORS, key=lambda s: _agreement(parsed[s]))
    rows = parsed[separator]
    if not rows:
        return None
    width = Counter(_width(cells) for _, cells in rows if _width(cells) > 1).most_common(1)
    wanted = (expect or "").casefold()
    named = [row for row in rows if wanted and wanted in map(str.casefold, row[1])]
    wide = [row for row in rows if width and _width(row[1]) >= width[0][0]]
    line, header = (named or wide or rows)[0]
    return Dialect(separator, header, line)


def _rows(lines: list[str], separator: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    return [(line, cells) for line, cells in rows if any(cells)]


def _width(cells: list[str]) -> int:
    """Spreadsheets pad a title with empty cells, which do not count."""
    return max(position for position, cell in enumerate(cells, 1) if cell)


def _agreement(rows: list[tuple[int, list[str]]]) -> int:
    return max(Counter(len(cells) for _, cells in rows if len(cells) > 1).values(), default=0)
