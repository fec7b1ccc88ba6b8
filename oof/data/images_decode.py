"""Image files as arrays of (height, width, bands) that keep their true values."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from oof.arrays import Array
from oof.data import dicom, tiff
from oof.data.optional import MissingReader
from oof.data.picture import ORIENTATION, SIDEWAYS, Palette, Picture, upright
from oof.errors import OutfoldError

Size = tuple[int, int]  # height, width
Box = tuple[float, float, float, float]  # left, top, right, bottom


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
    except (MemoryError, OutfoldError):
        raise
    except Exception as error:  # each codec has its own exceptions
        cause = " ".join(str(error).replace(repr(str(path)), "").split()).rstrip(":")
        cause = cause.partition(", could be decompression bomb")[0]
        raise BadImage(path, cause or type(error).__name__) from error


def read_image(
    path: Path,
    size: Size | None = None,
    bands: Sequence[int] | None = None,
    near: Size | None = None,
) -> Array:
    """The upright picture: uint8 from an 8-bit or DICOM file, or else float32 from `to_unit`.

    Grey, palette and CMYK become RGB, and transparency is laid on white. A TIFF keeps all its
    bands. `bands` picks from the bands as stored instead, and counts alpha as one. A caller that
    will shrink the picture itself gives that size as `near`, which makes a large JPEG quicker.
    """
    with reading(path):
        picture = decode(path, size, near)
    pixels = picture.filled()
    if pixels.dtype != np.uint8:
        pixels = to_unit(pixels)
        if not np.isfinite(pixels).all():
            raise BadImage(path, "it holds NaN or infinite values")
    if bands is not None:
        if pixels.dtype == np.uint8 and pixels.shape[2] == 1:
            pixels = pixels.repeat(3, axis=2)
        if max(bands) >= (found := pixels.shape[2]):
            raise BadImage(path, f"it has {found} bands, counted from 0, so no band {max(bands)}")
        pixels = pixels[..., list(bands)]
    elif picture.has_alpha:
        pixels = _on_white(pixels)
    if size is not None:
        pixels = resize(pixels, size)
    return pixels.repeat(3, axis=2) if pixels.shape[2] == 1 else pixels


def read_size(path: Path) -> Size:
    """Of the upright picture, from the header where the format allows."""
    with reading(path):
        if dicom.is_dicom(path, start := _start(path)):
            return dicom.dicom_size(path)
        if start[:2] in tiff.MARKS:
            return tiff.tiff_size(path)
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


def decode(path: Path, size: Size | None = None, near: Size | None = None) -> Picture:
    """The file's own values. It comes at `size` where Pillow can resize it on the way."""
    start = _start(path)
    if dicom.is_dicom(path, start):
        return dicom.read_dicom(path)
    if start[:2] in tiff.MARKS and (picture := tiff.read_tiff(path)):
        return picture
    with Image.open(path) as image:
        if image.format == "PNG" and start[24] == 16 and image.mode != "I;16":
            return _deep_colour_png(path, image.getexif().get(ORIENTATION, 1))
        if wanted := size or near:
            image.draft(None, (2 * max(wanted),) * 2)  # a JPEG decodes at a fraction of its size
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):
            return Picture(np.atleast_3d(np.asarray(image)))
        palette = _palette(image) if image.mode == "P" else None
        if image.has_transparency_data:
            return Picture(np.asarray(image.convert("RGBA")), has_alpha=True, palette=palette)
        plain = image if image.mode in ("L", "RGB") else image.convert("RGB")
        if size is not None and plain.size != size[::-1]:
            plain = plain.resize(size[::-1], Image.Resampling.BICUBIC)
        return Picture(np.atleast_3d(np.asarray(plain)), palette=palette)


def _palette(image: Image.Image) -> Palette:
    return Palette(np.asarray(image), np.reshape(image.getpalette() or [0, 0, 0], (-1, 3)))


def _start(path: Path) -> bytes:
    with path.open("rb", buffering=0) as file:
        return file.read(132)


def _deep_colour_png(path: Path, orientation: int) -> Picture:
    """Pillow would cut it to 8 bits."""
    try:
        from imagecodecs import png_decode
    except ImportError as error:
        raise MissingReader(path, "imagecodecs") from error
    pixels = np.atleast_3d(png_decode(path.read_bytes()))
    return Picture(upright(pixels, orientation), has_alpha=pixels.shape[2] in (2, 4))


def _on_white(pixels: Array) -> Array:
    colour, alpha = pixels[..., :-1], to_unit(pixels[..., -1:])
    if pixels.dtype == np.uint8:
        return np.rint(colour * alpha + 255 * (1 - alpha)).astype(np.uint8)
    return colour * alpha + (1 - alpha)
