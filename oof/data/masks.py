"""The true masks of a job, from run-length codes or from image files."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from oof.arrays import Array
from oof.data import run_length
from oof.data.images import list_images
from oof.data.mask_files import MaskValue, looks_like_mask, read_mask_files, require_size
from oof.data.names import IMAGE_EXTENSION, pick, plain_path
from oof.data.sheet import Sheet

COLUMN = "rle_mask"


@dataclass(frozen=True)
class Masks:
    """Held as codes that run down the columns, and decoded one at a time."""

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

    def along_rows(self) -> "Masks":
        """The masks that these codes give if they run along the rows."""
        pairs = zip(self.codes, self.sizes, strict=True)
        return Masks.of(run_length.decode(code, size, "rows") for code, size in pairs)

    @classmethod
    def read(
        cls, sheet: Sheet, column: str, sizes: Array | None = None, on: Sequence[MaskValue] = ()
    ) -> Self:
        """From a column of codes, or of files in which the values `on` mark the object.

        `sizes` are those of the images. Without them a code is taken for one column of pixels,
        as long as the longest code.
        """
        if files := mask_files(sheet, column):
            return cls.of(_sized(files, sizes, on))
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
    if not IMAGE_EXTENSION.search(sheet.head(1).text(column)[0]):
        return []
    home = sheet.path if sheet.path.is_dir() else sheet.path.parent
    cells = sheet.filled(column)
    return [home / cell if (home / cell).exists() else home / plain_path(cell) for cell in cells]


def names_masks(sheet: Sheet, column: str) -> bool:
    """Whether most of the first cells name images that look like masks."""
    files = mask_files(sheet.head(9), column)
    return 2 * sum(map(looks_like_mask, files)) > len(files)


def _sized(files: Sequence[Path], sizes: Array | None, on: Sequence[MaskValue]) -> Iterator[Array]:
    for row, mask in enumerate(read_mask_files(files, on)):
        if sizes is not None:
            require_size(files[row], mask, sizes[row])
        yield mask
