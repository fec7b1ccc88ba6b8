"""Images decoded and resized once, into a file that folds and models share."""

import json
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from oof.arrays import Array, start_npy
from oof.data.images_decode import BadImage, Size, read_image, to_unit
from oof.errors import OutfoldError
from oof.models.samples import Samples
from oof.progress import bar
from oof.store import Stage
from oof.threads import threads

VERSION = 1
CHUNK = 256  # images in memory at a time

ImageReader = Callable[[Path, Size, Sequence[int] | None], Array]


def pixels_stage(
    samples: Samples,
    size: Size,
    bands: Sequence[int] | None,
    read: ImageReader = read_image,
    manner: object = None,
) -> Stage:
    """`manner` is whatever sets `read` apart from the usual stretching."""

    def make(out: Path) -> None:
        store_pixels(out / "pixels.npy", samples.images, size, bands, read=read)

    inputs = {"images": samples.images_key, "size": size, "bands": bands, "manner": manner}
    name = f"{len(samples):,} images at {size[0]} x {size[1]}"
    return Stage("pixels", name, VERSION, inputs, make)


def statistics_stage(training_pixels: Stage) -> Stage:
    """`pixels.json`: the shape that a network takes, and the scale of unusual images."""

    def make(out: Path, folder: Path) -> None:
        pixels = np.load(folder / "pixels.npy", mmap_mode="r")
        facts: dict[str, object] = {"shape": pixels.shape[1:]}
        if pixels.dtype != np.uint8 or pixels.shape[3] != 3:
            # Sensors use any part of their range, so they are scaled by their own statistics.
            facts["mean"], facts["std"] = _moments(pixels)
        (out / "pixels.json").write_text(json.dumps(facts))

    name = f"statistics of {training_pixels.name}"
    return Stage("statistics", name, VERSION, {}, make, (training_pixels,))


class StoredRows:
    """The arrays of one name in several folders, read as one array that stays on disk."""

    def __init__(self, folders: Sequence[Path], name: str) -> None:
        self._parts = [np.load(folder / name, mmap_mode="r") for folder in folders]
        self._starts = np.cumsum([0, *map(len, self._parts)]).tolist()

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, position: int) -> Array:
        part = bisect_right(self._starts, position) - 1
        return self._parts[part][position - self._starts[part]]


class Pixels(StoredRows):
    """The pictures of one or more pixel stages."""

    def __init__(self, folders: Sequence[Path]) -> None:
        super().__init__(folders, "pixels.npy")
        self._mixed = len({part.dtype for part in self._parts}) > 1

    def __getitem__(self, position: int) -> Array:
        picture = super().__getitem__(position)
        return to_unit(picture) if self._mixed else picture

    def with_bands(self, count: int, example: Path) -> Self:
        """`example` is one of the images, to name if they do not suit the network."""
        if (found := self._parts[-1].shape[3]) != count:
            raise OutfoldError(f"{example}: {found} bands, not {count} as in training; see `bands`")
        return self


def store_pixels(
    file: Path,
    paths: Sequence[Path],
    size: Size,
    bands: Sequence[int] | None,
    depth: int | None = None,
    read: ImageReader = read_image,
) -> Array:
    """Decode into `file` and map it: as uint8 if every image is 8-bit, or else as float32."""
    for dtype in (np.uint8, np.float32):
        if _write(file, _decode_all(paths, size, bands, depth, read), len(paths), dtype):
            break
    return np.load(file, mmap_mode="r")


def _decode_all(
    paths: Sequence[Path],
    size: Size,
    bands: Sequence[int] | None,
    depth: int | None,
    read: ImageReader,
) -> Iterator[Array]:
    """Each picture in turn, with `depth` bands or the first one's. Bad files raise at the end."""

    def attempt(path: Path) -> Array | str:
        try:
            return read(path, size, bands)
        except BadImage as error:
            return error.cause

    faults = []
    with threads() as pool:
        for start in bar(range(0, len(paths), CHUNK), "Decoding images"):
            chunk = paths[start : start + CHUNK]
            for path, picture in zip(chunk, pool.map(attempt, chunk), strict=True):
                if isinstance(picture, str):
                    faults.append(f"{path} ({picture})")
                elif picture.shape[2] != (depth := depth or picture.shape[2]):
                    faults.append(f"{path} ({picture.shape[2]} bands, not {depth}; see `bands`)")
                elif not faults:
                    yield picture
    if faults:
        rest = f" and {len(faults) - 20:,} more" if len(faults) > 20 else ""
        raise OutfoldError(
            f"cannot use {len(faults):,} of {len(paths):,} images: {', '.join(faults[:20])}{rest}; "
            "replace them or remove their rows"
        )


def _write(file: Path, pictures: Iterator[Array], count: int, dtype: type) -> bool:
    """Whether every image fitted `dtype`. Plain writes make a full disk an error, not a crash."""
    with file.open("wb") as stream:
        for row, picture in enumerate(pictures):
            if not np.can_cast(picture.dtype, dtype):
                return False
            if row == 0:
                start_npy(stream, dtype, (count, *picture.shape))
            stream.write((picture if picture.dtype == dtype else to_unit(picture)).tobytes())
    return True


def _moments(pixels: Array) -> tuple[list[float], list[float]]:
    """The mean and standard deviation of each band."""
    means, variances = [], []
    for picture in map(to_unit, pixels):
        means.append(picture.mean(axis=(0, 1), dtype=np.float64))
        variances.append(picture.var(axis=(0, 1), dtype=np.float64))
    std = np.sqrt(np.mean(variances, axis=0) + np.var(means, axis=0))
    return np.mean(means, axis=0).tolist(), np.where(std > 0, std, 1).tolist()
