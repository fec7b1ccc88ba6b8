"""Yes or no: one column with two values, or with the probability of yes."""

from collections.abc import Sequence

import numpy as np

from oof.data.names import natural_order
from oof.data.sheet import Sheet
from oof.errors import OutfoldError, some
from oof.spelling import respelt, without_point_zero
from oof.targets.base import Truth, read_flags
from oof.targets.multiclass import read_shares
from oof.targets.multilabel import Multilabel


class Binary(Multilabel):
    name = "binary"

    def read(
        self, ids: list[str], sheet: Sheet, columns: Sequence[str], separator: str | None = None
    ) -> Truth:
        if len(columns) > 2:
            raise OutfoldError(f"{sheet.path}: a binary target is one column, not {some(columns)}")
        if len(columns) == 2:  # the votes for no and for yes
            yes = read_shares(sheet, columns)[:, 1:]
            return Truth(ids, (columns[1],), yes, self, tuple(columns))
        cells = sheet.filled(columns[0])
        numbers = sheet.parse(columns)
        if np.isin(numbers, (0, 1)).all():
            spelling = {value: cells[(numbers == value).argmax()] for value in np.unique(numbers)}
            classes = tuple(without_point_zero(spelling.get(v, str(v))) for v in (0, 1))
            return Truth(ids, tuple(columns), numbers.astype(np.float32), self, classes)
        if ((numbers > 0) & (numbers < 1)).any():
            return Truth(ids, tuple(columns), read_flags(sheet, columns), self, ("0", "1"))
        return self.from_classes(ids, cells, sheet.path, columns[0])

    def from_classes(self, ids: list[str], cells: list[str], source: object, name: str) -> Truth:
        """The class that sorts last is the positive one."""
        cells = respelt(cells, without_point_zero)
        classes = tuple(natural_order(set(cells)))
        if len(classes) != 2:
            raise OutfoldError(
                f"{source}, column {name!r}: a binary target has two values, and this has "
                f"{some(classes)}; correct it, set [data] unknown or votes, or change the task"
            )
        y = np.array([cell == classes[1] for cell in cells], np.float32)
        return Truth(ids, (name,), y[:, None], self, classes)
