"""Image files as arrays of (height, width, bands) that keep their true values."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from oof.arrays import Array
from oof.errors import OutfoldError

Size = tuple[int, int]  # height, width
Box = tuple[float, float, float, float]  # left, top, right, bottom

ORIENTATION = 274  # the same tag in EXIF and TIFF
TIFF_MARKS = (b"II", b"MM")
SIDEWAYS = (5, 6, 7, 8)
MAX_VALUES = 2**31  # pixels x bands, in the formats that Pillow's own limit does not cover


class BadImage(OutfoldError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"{self.path}: not a usable image ({self.cause}); replace it"


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # each codec has its own exceptions
        cause = " ".join(str(error).replace(repr(str(path)), "").split()).rstrip(":")
        cause = cause.partition(", could be decompression bomb")[0]
        raise BadImage(path, cause or type(error).__name__) from error


def refuse_too_large(shape: Sequence[int]) -> None:
    if (values := math.prod(shape)) > MAX_VALUES:
        raise ValueError(f"{values:,} pixels x bands is past the limit of {MAX_VALUES:,}")


def read_image(path: Path, size: Size | None = None, bands: Sequence[int] | None = None) -> Array:
    """The upright picture: uint8 from an 8-bit file, or else float32, as `to_unit` scales it.

    Grey, palette and CMYK become RGB, and transparency is laid on white. A TIFF keeps all its
    bands. `bands` picks from the bands as stored instead, and counts alpha as one.
    """
    with reading(path):
        pixels, has_alpha = decode(path, size)
    if pixels.dtype != np.uint8:
        pixels = to_unit(pixels)
        if not np.isfinite(pixels).all():
            raise BadImage(path, "it holds NaN or infinite values")
    if bands is not None:
        if max(bands) >= (found := pixels.shape[2]):
            raise BadImage(path, f"it has {found} bands, counted from 0, so no band {max(bands)}")
        pixels = pixels[..., list(bands)]
    elif has_alpha:
        pixels = _on_white(pixels)
    if size is not None:
        pixels = resize(pixels, size)
    return pixels.repeat(3, axis=2) if pixels.shape[2] == 1 else pixels


def read_size(path: Path) -> Size:
    """Of the upright picture, from the header where the format allows."""
    with reading(path):
        if _start(path)[:2] in TIFF_MARKS:
            return decode(path)[0].shape[:2]
        with Image.open(path) as image:
            sideways = image.getexif().get(ORIENTATION) in SIDEWAYS
            return image.size if sideways else image.size[::-1]


def to_unit(pixels: Array) -> Array:
    """Float32 in which the largest 8- or 16-bit integer is 1. Other types keep their values."""
    small_integers = pixels.dtype.kind in "ui" and pixels.itemsize <= 2
    return pixels.astype(np.float32) / (np.iinfo(pixels.dtype).max if small_integers else 1)


def to_colour_bytes(pixels: Array) -> Array:
    """Three bands of bytes. Deeper images are stretched, as sensors use little of their range."""
    pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., [0, 0, 0]]
    if pixels.dtype != np.uint8:
        low, high = np.percentile(pixels[::2, ::2], (0.1, 99.9))
        pixels = np.clip((pixels - low) * (255 / (high - low or 1)), 0, 255).astype(np.uint8)
    return np.ascontiguousarray(pixels)


def resize(pixels: Array, size: Size, box: Box | None = None) -> Array:
    """The picture, or the box in it, stretched to `size` with antialiasing."""
    if box is None and pixels.shape[:2] == size:
        return pixels
    # Pillow takes four bands for colour and alpha, and holds floats in one band only.
    is_rgb = pixels.dtype == np.uint8 and pixels.shape[2] == 3
    parts = [pixels] if is_rgb else list(np.moveaxis(pixels, 2, 0))
    resized = [Image.fromarray(p).resize(size[::-1], Image.Resampling.BICUBIC, box) for p in parts]
    return np.dstack([np.asarray(part) for part in resized])


def decode(path: Path, size: Size | None = None) -> tuple[Array, bool]:
    """The pixels, and whether the last band is alpha. Pillow would cut deep colour to 8 bits."""
    start = _start(path)
    if start[:2] in TIFF_MARKS and (pixels := _tiff_bands(path)) is not None:
        return pixels, False
    with Image.open(path) as image:
        if image.format == "PNG" and start[24] == 16:
            from imagecodecs import png_decode

            pixels = np.atleast_3d(png_decode(path.read_bytes()))
            return _upright(pixels, image.getexif().get(ORIENTATION, 1)), pixels.shape[2] in (2, 4)
        if size is not None:
            # A large JPEG decodes at a fraction of its size.
            image.draft(None, (2 * max(size),) * 2)
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):
            return np.atleast_3d(np.asarray(image)), False
        has_alpha = image.has_transparency_data
        return np.asarray(image.convert("RGBA" if has_alpha else "RGB")), has_alpha


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(26)


def _tiff_bands(path: Path) -> Array | None:
    """The bands, be they interleaved, in planes or in pages; or None for a TIFF left to Pillow."""
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        page, series = tiff.pages.first, tiff.series[0]
        if page.photometric not in (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB):
            return None
        refuse_too_large(series.shape)
        pixels = np.moveaxis(series.asarray(), [series.axes.index(axis) for axis in "YX"], [0, 1])
        if pixels.dtype == bool:
            pixels = pixels * np.uint8(255)
        pixels = pixels.reshape(*pixels.shape[:2], -1)
        return _upright(pixels, page.tags.valueof(ORIENTATION, 1))


def _upright(pixels: Array, orientation: int) -> Array:
    if orientation in SIDEWAYS:
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    return pixels[::-1] if orientation in (3, 4, 7, 8) else pixels


def _on_white(pixels: Array) -> Array:
    colour, alpha = pixels[..., :-1], to_unit(pixels[..., -1:])
    if pixels.dtype == np.uint8:
        return np.rint(colour * alpha + 255 * (1 - alpha)).astype(np.uint8)
    return colour * alpha + (1 - alpha)
