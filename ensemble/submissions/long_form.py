"""The long form: a row for each image and label, whose id joins the two, as in ID__target."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import polars as pl
from pydantic import BaseModel

from oof.arrays import Array
from oof.data.names import locate
from oof.data.sheet import Sheet
from oof.errors import OutfoldError, some

MARKS = ("__", "_", "-", ":", "|", "/", ".", " ")
SURE_MARK = "__"  # images' own ids hold the others too


class LongForm(BaseModel):
    mark: str
    names: list[str]  # as the ids spell them, in the order of their first rows

    @classmethod
    def find(cls, cells: Sequence[str], labels: Sequence[str]) -> Self | None:
        """The form in which most of these ids end in one of the labels, if there is one."""
        longest_first = sorted(labels, key=len, reverse=True)
        for mark in MARKS:
            endings = tuple((mark + label).lower() for label in longest_first)
            if 2 * sum(cell.lower().endswith(endings) for cell in cells[:50]) <= len(cells[:50]):
                continue
            found = cls(mark=mark, names=longest_first)._names_in(cells)
            form = cls(mark=mark, names=list(dict.fromkeys(filter(None, found))))
            if mark == SURE_MARK or len(set(form.images(cells))) < len(set(cells)):
                return form
        return None

    def images(self, cells: Sequence[str]) -> list[str]:
        """The image of each row. An id that ends in no label is left whole."""
        pairs = zip(cells, self._names_in(cells), strict=True)
        return [cell[: -len(self.mark + name)] if name else cell for cell, name in pairs]

    def strays(self, cells: Sequence[str]) -> list[str]:
        return [cell for cell, name in zip(cells, self._names_in(cells), strict=True) if not name]

    def rows(self, ids: Sequence[str]) -> list[str]:
        return [f"{id_}{self.mark}{name}" for id_ in ids for name in self.names]

    def widened(self, sheet: Sheet, id_column: str, column: str) -> Sheet:
        """A row for each image, with a column for each name."""
        cells = sheet.text(id_column)
        ids = list(dict.fromkeys(self.images(cells)))
        at: Array = locate(wanted := self.rows(ids), cells)
        if (at < 0).any():
            missing = some(np.array(wanted)[at < 0])
            raise OutfoldError(f"{sheet.path}: no row for {missing}; give each image every label")
        at, values = at.reshape(len(ids), -1), sheet.cells(column)
        columns = {name: values.gather(rows) for name, rows in zip(self.names, at.T, strict=True)}
        frame = pl.DataFrame({id_column: ids, **columns})
        return Sheet(sheet.path, frame, sheet.lines[at[:, 0]], sheet.dialect)

    def _names_in(self, cells: Sequence[str]) -> list[str]:
        """The longest name that each id ends in, in the id's own letter case, or else ""."""
        known = {name.lower() for name in self.names}
        lengths = sorted({len(name) for name in known}, reverse=True)

        def name_in(cell: str) -> str:
            for length in lengths:
                if cell[-length:].lower() in known and cell[1:-length].endswith(self.mark):
                    return cell[-length:]
            return ""

        return list(map(name_in, cells))
