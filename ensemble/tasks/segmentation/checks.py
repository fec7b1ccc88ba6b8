"""Checks of a column of run-length codes."""

from collections import defaultdict
from collections.abc import Sequence

from oof.arrays import Array
from oof.data import run_length
from oof.data.sheet import Sheet


def code_problems(cells: Sheet) -> list[str]:
    faults = defaultdict(list)
    for row, code in enumerate(cells.text(cells.columns[0])):
        try:
            run_length.spans(code)
        except run_length.BadCode as fault:
            faults[str(fault)].append(row)
    return [_problem(cells, fault, rows) for fault, rows in faults.items()]


def empty_code(codes: Sequence[str]) -> str:
    """How this column writes an empty mask."""
    return run_length.NOTHING if run_length.NOTHING in codes else ""


def empty_problems(cells: Sheet, sample_codes: Sequence[str]) -> list[str]:
    """Empty masks that are not written as the sample writes them, if there is a sample."""
    if not sample_codes:
        return []
    if empty_code(sample_codes):
        wrong, fault = "", "is blank, where the sample has -1 for an empty mask"
    else:
        wrong, fault = run_length.NOTHING, "is -1, which the sample never has; leave it blank"
    rows = [row for row, code in enumerate(cells.text(cells.columns[0])) if code == wrong]
    return [_problem(cells, fault, rows)] if rows and wrong not in sample_codes else []


def bounds_problems(cells: Sheet, sizes: Array) -> list[str]:
    pixels, rows = sizes.prod(axis=1), []
    for row, code in enumerate(cells.text(cells.columns[0])):
        try:
            if run_length.spans(code).max(initial=0) > pixels[row]:
                rows.append(row)
        except run_length.BadCode:
            continue  # `code_problems` lists it
    return [_problem(cells, run_length.past(pixels[rows[0]]), rows)] if rows else []


def _problem(cells: Sheet, fault: str, rows: list[int]) -> str:
    return f"a code {fault} ({len(rows):,}), first on {cells.unit} {cells.lines[rows[0]]}"
