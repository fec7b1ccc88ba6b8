"""Everything that is wrong with a submission, found in one go."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np

from oof.data.sheet import Sheet
from oof.errors import some


def layout_problems(submission: Sheet, header: Sequence[str], separator: str = ",") -> list[str]:
    problems = []
    if submission.columns != list(header):
        found, wanted = (some(columns, 30) for columns in (submission.columns, header))
        problems.append(f"the header is {found}, and the sample's is {wanted}")
    if (dialect := submission.dialect) and dialect.header_line > 1:
        problems.append(f"the header is on line {dialect.header_line}; remove the lines above it")
    if dialect and dialect.separator not in (",", separator) and len(submission.columns) > 1:
        problems.append(f"cells are parted by {dialect.separator!r}; save it with commas")
    return problems


def id_problems(ids: Sequence[str], wanted: Sequence[str]) -> list[str]:
    if ids == wanted:
        return []
    counts, known = Counter(ids), set(wanted)
    kinds = {
        "missing ids": [id_ for id_ in wanted if id_ not in counts],
        "extra ids": [id_ for id_ in counts if id_ not in known],
        "repeated ids": [id_ for id_, count in counts.items() if count > 1],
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
    texts = cells.text(cells.columns[0])
    unknown = {
        name: text for text in dict.fromkeys(texts) for name in names_in(text) if name not in known
    }
    if not unknown:
        return []
    line = cells.lines[texts.index(next(iter(unknown.values())))]
    return [f"unknown {kind} ({len(unknown):,}): {some(unknown)}, as on {cells.unit} {line}"]
