"""A decoded image file, and what the readers of each format share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oof.arrays import Array

ORIENTATION = 274  # the same tag in EXIF and TIFF
SIDEWAYS = (5, 6, 7, 8)
MAX_VALUES = 2**31  # pixels x bands, in the formats that Pillow's own limit does not cover


@dataclass(frozen=True)
class Palette:
    indices: Array  # (height, width)
    colours: Array  # (entries, 3)


@dataclass(frozen=True)
class Picture:
    pixels: Array  # (height, width, bands), upright, in the file's own type of number
    has_alpha: bool = False  # as the last band
    no_data: Array | None = None  # the values that a GeoTIFF marks as not measured
    palette: Palette | None = None

    @property
    def has_gaps(self) -> bool:
        """A mark in 8 bits is a colour like any other, and cannot upset a scale."""
        marked = self.no_data is not None and self.pixels.dtype != np.uint8
        return marked and bool(np.any(self.no_data))

    def filled(self) -> Array:
        """The pixels, with each band's mean in its gaps."""
        if self.no_data is None or not self.has_gaps:
            return self.pixels
        bands = np.ma.masked_array(self.pixels, self.no_data)
        means = bands.mean(axis=(0, 1), dtype=np.float64).filled(0).astype(self.pixels.dtype)
        return np.where(self.no_data, means, self.pixels)


def refuse_too_large(shape: Sequence[int]) -> None:
    if (values := math.prod(shape)) > MAX_VALUES:
        raise ValueError(f"{values:,} pixels x bands is past the limit of {MAX_VALUES:,}")


def upright(pixels: Array, orientation: int) -> Array:
    if orientation in SIDEWAYS:
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    return pixels[::-1] if orientation in (3, 4, 7, 8) else pixels
