"""How an image of any size is laid on the network's input, and a mask is taken back off it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from oof.arrays import Array
from oof.data.images_decode import Size, read_image, resize


@dataclass(frozen=True)
class Canvas:
    size: Size
    fit: str  # "resize" stretches the image; "pad" centres it and fills the rest by reflection
    zoom: float = 1  # before padding. An image that would not fit is shrunk until it does.

    def lay(self, picture: Array) -> Array:
        """From (height, width, bands) to the canvas's size."""
        inner, margins = self._place(picture.shape[:2])
        return np.pad(resize(picture, inner), [*margins, (0, 0)], "reflect")

    def lift(self, probabilities: Array, size: Size) -> Array:
        """From the canvas to an image's own height and width."""
        (height, width), ((top, _), (left, _)) = self._place(size)
        inner = probabilities[top : top + height, left : left + width, None]
        return np.clip(resize(inner, size)[..., 0], 0, 1)

    def read(self, path: Path, size: Size, bands: Sequence[int] | None) -> Array:
        """`read_image`, onto the canvas."""
        return self.lay(read_image(path, size if self.fit == "resize" else None, bands))

    def _place(self, size: Size) -> tuple[Size, list[tuple[int, int]]]:
        """The image's size on the canvas, and the margins around it."""
        height, width = self.size
        if self.fit == "pad":
            scale = min(self.zoom, height / size[0], width / size[1])
            height, width = (max(round(side * scale), 1) for side in size)
        spare = (self.size[0] - height, self.size[1] - width)
        return (height, width), [(gap // 2, gap - gap // 2) for gap in spare]
