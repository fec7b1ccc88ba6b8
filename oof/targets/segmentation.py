"""A mask per image. As a row of numbers, the truth is the share of the image that it covers."""

from collections.abc import Sequence

import numpy as np

from oof.arrays import Array
from oof.data.masks import Masks
from oof.data.sheet import Sheet
from oof.errors import OutfoldError, some
from oof.targets.base import Truth
from oof.targets.multilabel import Multilabel

COVERAGES = ("empty", *(f"{low} to {low + 10}%" for low in range(0, 100, 10)))


class Segmentation(Multilabel):
    name = "segmentation"

    def read(
        self, ids: list[str], sheet: Sheet, columns: Sequence[str], separator: str | None = None
    ) -> Truth:
        return self.truth(ids, Masks.read(sheet, mask_column(sheet, columns)))

    def truth(self, ids: list[str], masks: Masks) -> Truth:
        return Truth(ids, ("coverage",), masks.coverage, self, masks=masks)

    def strata(self, y: Array) -> Array:
        """Eleven classes: empty, and then each tenth up to and including its upper end."""
        return np.searchsorted(np.arange(10, dtype=np.float32) / 10, y) == np.arange(11)

    def strata_names(self, truth: Truth) -> Sequence[str]:
        return COVERAGES


def mask_column(sheet: Sheet, columns: Sequence[str]) -> str:
    if len(columns) != 1:
        raise OutfoldError(f"{sheet.path}: masks are one column, not {some(columns)}; name it")
    return columns[0]
