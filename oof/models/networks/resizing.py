"""The ways in which an image of any shape is brought to a classifier's `size`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from oof.arrays import Array
from oof.data.images_decode import Size, read_image, resize


def read_padded(path: Path, size: Size, bands: Sequence[int] | None) -> Array:
    """The whole image in its own shape, centred on black."""
    picture = read_image(path, None, bands, near=size)
    own = np.array(picture.shape[:2])
    inner = np.maximum(np.rint(own * (size / own).min()), 1).astype(int)
    margins = [(gap // 2, gap - gap // 2) for gap in size - inner]
    return np.pad(resize(picture, tuple(inner.tolist())), [*margins, (0, 0)])


def read_cropped(path: Path, size: Size, bands: Sequence[int] | None) -> Array:
    """The largest middle part that has the shape of `size`."""
    picture = read_image(path, None, bands, near=size)
    own = np.array(picture.shape[:2])
    top, left = np.maximum(own - np.multiply(size, (own / size).min()), 0) / 2
    return resize(picture, size, (left, top, own[1] - left, own[0] - top))


READERS = {"resize": read_image, "pad": read_padded, "crop": read_cropped}
