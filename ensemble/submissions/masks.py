"""Checks of a column of run-length codes."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from oof.arrays import Array
from oof.data import run_length
from oof.data.images import find_images
from oof.data.masks import read_sizes
from oof.data.sheet import Sheet
from oof.errors import OutfoldError

log = logging.getLogger("outfold")


@dataclass(frozen=True)
class Sizing:
    """Where the sizes of the test images can be learnt."""

    near: Path  # the sample submission's folder
    images: Sequence[Path] = ()
    size: tuple[int, int] | None = None

    def of(self, ids: list[str]) -> Array | None:
        if self.size:
            return np.tile(self.size, (len(ids), 1))
        if self.images:
            return read_sizes(find_images(ids, self.images))
        likely = ("[tT]est*/[iI]mages", "[tT]est*", "[iI]mages")
        for folder in (found for name in likely for found in sorted(self.near.glob(name))):
            try:
                return read_sizes(find_images(ids, [folder]))
            except OutfoldError:
                continue
        log.warning("The bounds of the codes are not checked; pass --images or --size")
        return None


def code_problems(cells: Sheet) -> list[str]:
    faults = defaultdict(list)
    for row, code in enumerate(cells.text(cells.columns[0])):
        try:
            run_length.spans(code)
        except run_length.BadCode as fault:
            faults[str(fault)].append(row)
    return [_problem(cells, fault, rows) for fault, rows in faults.items()]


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
