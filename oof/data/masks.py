"""True masks, from image files or run-length codes, and predicted ones from other people."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from oof.arrays import Array
from oof.data import run_length
from oof.data.images import EXTENSIONS, list_images
from oof.data.images_decode import decode, read_size, reading, refuse_too_large, to_unit
from oof.data.names import pick
from oof.data.sheet import Sheet
from oof.errors import OutfoldError

COLUMN = "rle_mask"
MOST_GREY = 0.25  # of a mask's marked pixels; a soft edge or JPEG noise stays below it


@dataclass(frozen=True)
class Masks:
    """Held as codes, and decoded one at a time."""

    codes: list[str]
    sizes: Array  # (rows, 2): height and width
    areas: Array

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, row: int) -> Array:
        return run_length.decode(self.codes[row], self.sizes[row])

    @property
    def coverage(self) -> Array:
        return (self.areas / self.sizes.prod(axis=1)).astype(np.float32)[:, None]

    def take(self, rows: Array) -> "Masks":
        return Masks(pick(self.codes, rows), self.sizes[rows], self.areas[rows])

    def followed_by(self, other: "Masks") -> "Masks":
        sizes, areas = np.vstack([self.sizes, other.sizes]), np.r_[self.areas, other.areas]
        return Masks(self.codes + other.codes, sizes, areas)

    @classmethod
    def read(cls, sheet: Sheet, column: str, sizes: Array | None = None) -> Self:
        """From a column of codes, or of files. `sizes` are those of the images.

        Without them a code is taken for one column of pixels, as long as the longest code.
        """
        if files := mask_files(sheet, column):
            return cls._from_files(files, sizes)
        codes, runs = sheet.text(column), []
        for row, code in enumerate(codes):
            try:
                runs.append(run_length.spans(code, None if sizes is None else sizes[row].prod()))
            except run_length.BadCode as fault:
                raise sheet.error(row, column, f"the code {fault}; correct it") from fault
        if sizes is None:
            sizes = np.tile([max(each.max(initial=1) for each in runs), 1], (len(codes), 1))
        return cls(codes, sizes, np.array([run_length.area(each) for each in runs]))

    @classmethod
    def of(cls, masks: Iterable[Array]) -> Self:
        rows = [(run_length.encode(mask), mask.shape, mask.sum()) for mask in masks]
        codes, shapes, areas = zip(*rows, strict=True)
        return cls(list(codes), np.array(shapes), np.array(areas))

    @classmethod
    def _from_files(cls, files: Sequence[Path], sizes: Array | None) -> Self:
        def checked(row: int) -> Array:
            mask = read_mask(files[row])
            if sizes is not None:
                require_size(files[row], mask, sizes[row])
            return mask

        return cls.of(map(checked, range(len(files))))

    def save(self, file: Path) -> None:
        height, width = self.sizes.T
        columns = {"code": self.codes, "height": height, "width": width, "area": self.areas}
        pl.DataFrame(columns).write_parquet(file)

    @classmethod
    def load(cls, file: Path) -> Self:
        frame = pl.read_parquet(file, glob=False)
        sizes = frame.select("height", "width").to_numpy()
        return cls(frame["code"].to_list(), sizes, frame["area"].to_numpy())


def mask_sheet(folder: Path) -> Sheet | None:
    """A folder of mask files as a labels file that names them; None for any other folder."""
    files = list_images([folder])
    if any(file.parent != folder for file in files.values()):
        return None
    names = [file.name for file in files.values()]
    sheet = Sheet.of(folder, pl.DataFrame({"id": list(files), COLUMN: names}))
    return sheet if names_masks(sheet, COLUMN) else None


def mask_files(sheet: Sheet, column: str) -> list[Path]:
    """The files that a column names, relative to its labels file; none if it holds codes."""
    if sheet.head(1).text(column)[0].rpartition(".")[2].lower() not in EXTENSIONS:
        return []
    home = sheet.path if sheet.path.is_dir() else sheet.path.parent
    return [home / cell for cell in sheet.filled(column)]


def names_masks(sheet: Sheet, column: str) -> bool:
    """Whether most of the first cells name two-valued images."""
    files = mask_files(sheet.head(9), column) if sheet.head(1).text(column)[0] else []
    return 2 * sum(map(_is_mask, files)) > len(files)


def read_mask(path: Path) -> Array:
    """On where the file is brighter than half of its own brightest pixel, be that 1 or 65535."""
    values = _one_band(path)
    peak = values.max()
    marked = values > peak / 4
    # Soft edges and JPEG noise take many values. One or two more are classes, or "ignore".
    classes = 0 < len(np.unique(values[(values > values.min()) & (values < peak)])) <= 2
    if classes or (marked & (values < 3 * peak / 4)).sum() > MOST_GREY * marked.sum():
        raise OutfoldError(f"{path}: a mask has two values, and this has more; save one class")
    return values > peak / 2


def read_probabilities(path: Path) -> Array:
    values = _one_band(path)
    if not (values.min() >= 0 and values.max() <= 1):
        raise OutfoldError(f"{path}: its values are not all from 0 to 1; save probabilities")
    return values


def read_sizes(paths: Sequence[Path]) -> Array:
    """The height and width of each image, as it is once upright."""
    sizes = [_one_band(path).shape if _is_array(path) else read_size(path) for path in paths]
    return np.array(sizes, np.int64).reshape(-1, 2)


def require_size(path: Path, mask: Array, size: Array) -> None:
    if mask.shape != tuple(size):
        found, wanted = (f"{height} x {width}" for height, width in (mask.shape, size))
        raise OutfoldError(f"{path}: it is {found} and its image is {wanted}; save it at that size")


def _is_mask(path: Path) -> bool:
    try:
        read_mask(path)
    except OutfoldError:
        return False
    return True


def _is_array(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def _one_band(path: Path) -> Array:
    """The brightest of the colour bands, from 0 to 1 for integers. Alpha is ignored."""
    with reading(path):
        if _is_array(path):
            return to_unit(_open_array(path))
        pixels, has_alpha = decode(path)
        if pixels.shape[2] == 2 and not has_alpha:
            raise ValueError("it has two bands, and either could be the object")
        bands = np.moveaxis(pixels, 2, 0)[: 3 if pixels.shape[2] > 2 else 1]
        values = to_unit(reduce(np.maximum, bands))
        if not np.isfinite(values).all():
            raise ValueError("it holds NaN or infinite values")
        return values


def _open_array(path: Path) -> Array:
    values = np.load(path, mmap_mode="r")
    refuse_too_large(values.shape)
    values = values[0] if values.ndim == 3 and len(values) == 1 else values
    if values.ndim < 2 or values.size != math.prod(values.shape[:2]):
        raise ValueError(f"its shape is {values.shape}, not (height, width)")
    return np.asarray(values).reshape(values.shape[:2])
