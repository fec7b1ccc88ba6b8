"""Yes or no: one column with two values."""

from collections.abc import Sequence

import numpy as np

from oof.data.names import natural_order
from oof.data.sheet import Sheet
from oof.errors import OutfoldError, some
from oof.targets.base import Truth
from oof.targets.multilabel import Multilabel


class Binary(Multilabel):
    name = "binary"

    def read(
        self, ids: list[str], sheet: Sheet, columns: Sequence[str], separator: str | None = None
    ) -> Truth:
        if len(columns) > 1:
            raise OutfoldError(f"{sheet.path}: a binary target is one column, not {some(columns)}")
        cells = sheet.filled(columns[0])
        numbers = sheet.parse(columns)
        if np.isin(numbers, (0, 1)).all():
            spelling = {0.0: "0", 1.0: "1"} | dict(zip(numbers[:, 0], cells, strict=True))
            classes = (spelling[0], spelling[1])
            return Truth(ids, tuple(columns), numbers.astype(np.float32), self, classes)
        return self.from_classes(ids, cells, sheet.path, columns[0])

    def from_classes(self, ids: list[str], cells: list[str], source: object, name: str) -> Truth:
        """The class that sorts last is the positive one."""
        classes = tuple(natural_order(set(cells)))
        if len(classes) != 2:
            raise OutfoldError(
                f"{source}, column {name!r}: a binary target has two values, and this has "
                f"{some(classes)}; correct it, or use the multiclass task"
            )
        y = np.array([cell == classes[1] for cell in cells], np.float32)
        return Truth(ids, (name,), y[:, None], self, classes)
