"""Probability masks on disk, which are written and read one at a time.

A folder holds `sizes.npy`, a height and a width for each mask, and `levels.npy`, the masks' pixels
end to end as bytes, in which 255 is a probability of 1.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from oof.arrays import Array, start_npy

TOP = 255


def to_levels(probabilities: Array) -> Array:
    return np.rint(probabilities * TOP).astype(np.uint8)


def write_masks(folder: Path, masks: Iterable[Array], sizes: Array) -> None:
    folder.mkdir(exist_ok=True)
    np.save(folder / "sizes.npy", sizes)
    with (folder / "levels.npy").open("wb") as stream:
        start_npy(stream, np.uint8, (int(sizes.prod(axis=1).sum()),))
        for mask, size in zip(masks, sizes, strict=True):
            assert mask.dtype == np.uint8 and mask.shape == tuple(size)
            stream.write(mask.tobytes())


def read_masks(folder: Path, rows: Iterable[int] | None = None) -> Iterator[Array]:
    """Plain reads, because the pages of a mapped file would count as the process's memory."""
    sizes = np.load(folder / "sizes.npy")
    counts = sizes.prod(axis=1)
    file = folder / "levels.npy"
    starts = file.stat().st_size - counts.sum() + np.cumsum(counts) - counts
    with file.open("rb") as stream:
        for row in range(len(sizes)) if rows is None else rows:
            stream.seek(starts[row])
            yield np.frombuffer(stream.read(counts[row]), np.uint8).reshape(sizes[row])


def mix(masks: Sequence[Array], weights: Array | None = None) -> Array:
    """The mean of one image's masks, by weights that add up to 1."""
    if len(masks) == 1:
        return masks[0]
    weights = np.full(len(masks), 1 / len(masks)) if weights is None else weights
    # Summed in order, so that the rounding is the same on every machine.
    total = sum(np.float32(weight) * mask for weight, mask in zip(weights, masks, strict=True))
    return np.rint(total).astype(np.uint8)


def mean_masks(folders: Sequence[Path], rows: Sequence[int] | None = None) -> Iterator[Array]:
    return map(mix, zip(*(read_masks(folder, rows) for folder in folders), strict=True))
