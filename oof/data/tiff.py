"""TIFF files, with every band and every bit."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from oof.arrays import Array
from oof.data.optional import MissingReader
from oof.data.picture import ORIENTATION, SIDEWAYS, Picture, refuse_too_large, upright

MARKS = (b"II", b"MM")
GDAL_NODATA = 42113

# tifffile's own reading of that tag warns at, and drops, the usual mark for float32.
logging.getLogger("tifffile").addFilter(lambda record: "GDAL_NODATA" not in record.getMessage())


def read_tiff(path: Path) -> Picture | None:
    """The bands, be they interleaved, in planes or in pages; None for a TIFF left to Pillow."""
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        page, layers = tiff.pages.first, _layers(tiff)
        if page.photometric not in (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB):
            if len(layers) > 1 or len(layers[0].pages) > 1:
                raise ValueError("it has several pages that are neither grey nor RGB")
            return None
        refuse_too_large([sum(layer.size for layer in layers)])
        try:
            bands = list(map(_bands, layers))
        except (ValueError, ImportError) as error:
            if "imagecodecs" in str(error):
                raise MissingReader(path, "imagecodecs") from error
            raise
        if len({each.dtype for each in bands}) > 1:
            raise ValueError("its pages differ in their type of number")
        pixels = bands[0] if len(bands) == 1 else np.dstack(bands)
        pixels = upright(pixels, page.tags.valueof(ORIENTATION, 1))
        return Picture(pixels, no_data=_no_data(pixels, _mark(page)))


def tiff_size(path: Path) -> tuple[int, int]:
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        height, width = page.imagelength, page.imagewidth
        return (width, height) if page.tags.valueof(ORIENTATION) in SIDEWAYS else (height, width)


def misread_by_release(path: Path) -> bool:
    """Whether outfold 0.1 dropped pages of this image, or took its no-data marks for values."""
    if path.suffix.lower() not in (".tif", ".tiff"):
        return False
    import tifffile

    try:
        with tifffile.TiffFile(path) as tiff:
            paged, marked = len(_layers(tiff)) > 1, _mark(tiff.pages.first) != 0
        picture = read_tiff(path) if marked else None
    except (ValueError, OSError):
        return False  # reading it for training reports the cause
    return paged or (picture is not None and picture.has_gaps)


def _layers(tiff: Any) -> list[Any]:
    """The series that hold the picture. Smaller ones are previews."""
    sizes = [(each.keyframe.imagelength, each.keyframe.imagewidth) for each in tiff.series]
    if any(height > sizes[0][0] or width > sizes[0][1] for height, width in sizes):
        raise ValueError("a later page is larger than the first")
    full = (each for each, size in zip(tiff.series, sizes, strict=True) if size == sizes[0])
    return [each for each in full if not each.keyframe.is_mask] or tiff.series[:1]


def _bands(series: Any) -> Array:
    pixels = np.moveaxis(series.asarray(), [series.axes.index(axis) for axis in "YX"], [0, 1])
    pixels = pixels * np.uint8(255) if pixels.dtype == bool else pixels
    return pixels.reshape(*pixels.shape[:2], -1)


def _mark(page: Any) -> float:
    return float(page.tags.valueof(GDAL_NODATA) or 0)


def _no_data(pixels: Array, mark: float) -> Array | None:
    """A mark of 0 needs no care, as it is black."""
    if mark == 0:
        return None
    if pixels.dtype.kind != "f":
        return pixels == mark
    # The mark is text, and is often rounded.
    return np.isclose(pixels, np.float64(mark), rtol=1e-5, atol=0, equal_nan=True)
