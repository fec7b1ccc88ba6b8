"""Everything that is wrong with a submission, found in one go."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np

from oof.data.sheet import Sheet
from oof.errors import some

# What `str` makes of a list, a tensor, bytes, a row of probabilities or a missing value.
PRINTED_OBJECT = re.compile(
    r"^[\[{(].*[\]})]$|(^|\s)(tensor|array|np\.\w+|tf\.Tensor)\(|^b['\"]|^<.*>$"
    r"|(^|\s)0\.\d+[\s,]+0\.\d|(^|\s)nan($|\s)",
    re.DOTALL,
)


def layout_problems(submission: Sheet, header: Sequence[str], separator: str = ",") -> list[str]:
    problems = []
    if submission.columns != list(header):
        found, wanted = (some(columns, 30) for columns in (submission.columns, header))
        problems.append(f"the header is {found}, and the sample's is {wanted}")
    if (dialect := submission.dialect) and dialect.header_line > 1:
        problems.append(f"the header is on line {dialect.header_line}; remove the lines above it")
    if dialect and dialect.separator not in (",", separator) and len(submission.columns) > 1:
        problems.append(f"cells are separated by {dialect.separator!r}; save it with commas")
    return problems


def id_problems(ids: Sequence[str], wanted: Sequence[str]) -> list[str]:
    if ids == wanted:
        return []
    counts, known = Counter(ids), Counter(wanted)
    kinds = {
        "missing ids": list(known - counts),
        "extra ids": [id_ for id_ in counts if id_ not in known],
        "repeated ids": [id_ for id_, count in counts.items() if count > max(known[id_], 1)],
    }
    return [f"{kind} ({len(found):,}): {some(found)}" for kind, found in kinds.items() if found]


def number_problems(cells: Sheet, probabilities: bool) -> list[str]:
    values = cells.parse(cells.columns)
    kinds = {"empty, NaN or not a number": ~np.isfinite(values)}
    if probabilities:
        kinds["out of the range 0 to 1"] = np.isfinite(values) & ((values < 0) | (values > 1))
    problems = []
    for kind, bad in kinds.items():
        if bad.any():
            row, column = np.argwhere(bad)[0]
            place = f"{cells.unit} {cells.lines[row]}, column {cells.columns[column]!r}"
            problems.append(f"values that are {kind} ({bad.sum():,}), first on {place}")
    return problems


def name_problems(
    cells: Sheet, known: Collection[str], names_in: Callable[[str], Iterable[str]], kind: str
) -> list[str]:
    problems = []
    for column in cells.columns:
        texts = cells.text(column)
        unknown = {
            n: text for text in dict.fromkeys(texts) for n in names_in(text) if n not in known
        }
        if unknown:
            line = cells.lines[texts.index(next(iter(unknown.values())))]
            problems += [
                f"unknown {kind} ({len(unknown):,}): {some(unknown)}, as on {cells.unit} {line}"
            ]
    return problems


def text_problems(cells: Sheet, is_bad: Callable[[str], object], kind: str) -> list[str]:
    """Of the cells of the first column."""
    texts = cells.text(cells.columns[0])
    bad = set(filter(is_bad, set(texts)))
    rows = [row for row, text in enumerate(texts) if text in bad]
    if not rows:
        return []
    first = f"first {texts[rows[0]]!r} on {cells.unit} {cells.lines[rows[0]]}"
    return [f"cells that {kind} ({len(rows):,}), {first}"]


def junk_problems(cells: Sheet, examples: Sequence[str]) -> list[str]:
    """For a column of names, where the true names are not known."""
    if any(map(PRINTED_OBJECT.search, examples)):
        return []
    return text_problems(cells, PRINTED_OBJECT.search, "hold a printed array or NaN, and no name")
