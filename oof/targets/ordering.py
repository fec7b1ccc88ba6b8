"""The day of each image of a set: position i holds the day of image i."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from oof.arrays import Array
from oof.data.sheet import Sheet
from oof.errors import OutfoldError
from oof.targets.base import Truth
from oof.targets.regression import Regression


class OrderingTarget(Regression):
    """A prediction is a number for each image, by which its set is sorted."""

    name = "ordering"

    def read(
        self, ids: list[str], sheet: Sheet, columns: Sequence[str], separator: str | None = None
    ) -> Truth:
        if len(columns) != 1:
            raise OutfoldError(f"{sheet.path}: the days go in one column, as in 3 1 2 5 4")
        cells = sheet.text(columns[0])
        size = usual_size(cells)
        good = np.array([[is_order(cell, size)] for cell in cells])
        sheet.require(good, columns, f"is not the days 1 to {size}, each once; correct the cell")
        days = np.array([cell.split() for cell in cells], np.float32)
        return Truth(ids, image_names(size), days, self)

    def cell_losses(self, y: Array, predictions: Array) -> Array:
        return 1 - correlations(y, predictions)[:, None]

    def strata(self, y: Array) -> Array:
        return np.empty((len(y), 0), bool)


def correlations(y: Array, predicted: Array) -> Array:
    """Pearson's for each row, which is Spearman's where both hold ranks. A constant row has 0."""
    a, b = (side - side.mean(axis=-1, keepdims=True, dtype=float) for side in (y, predicted))
    spread = np.sqrt(np.square(a).sum(axis=-1) * np.square(b).sum(axis=-1))
    return (a * b).sum(axis=-1) / np.where(spread > 0, spread, np.inf)


def image_names(size: int) -> tuple[str, ...]:
    return tuple(f"image_{number + 1}" for number in range(size))


def usual_size(cells: Sequence[str]) -> int:
    return max(Counter(len(cell.split()) for cell in cells).most_common(1)[0][0], 2)


def is_order(cell: str, size: int) -> bool:
    return sorted(cell.split()) == sorted(str(day + 1) for day in range(size))
