"""The sizes of test images, for checking masks with no recipe at hand."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from oof.arrays import Array
from oof.data.images import find_images
from oof.data.mask_files import read_sizes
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
