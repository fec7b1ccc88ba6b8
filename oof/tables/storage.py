"""A prediction for each row, in a stage's folder: a vector of numbers, or a mask."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from oof.arrays import Array
from oof.tables.masks import mean_masks, read_masks, write_masks

VALUES = "values.npy"


class Storage(ABC):
    @abstractmethod
    def write(self, out: Path, predictions: Iterable[Array]) -> None: ...

    @abstractmethod
    def interleave(self, out: Path, folders: Sequence[Path], sources: Array) -> None:
        """Row `n` is the next row of `folders[sources[n]]`."""

    @abstractmethod
    def average(self, out: Path, folders: Sequence[Path], rows: Array) -> None:
        """Row `n` is the mean of the folders' rows `rows[n]`."""


class VectorStorage(Storage):
    def write(self, out: Path, predictions: Iterable[Array]) -> None:
        np.save(out / VALUES, np.asarray(predictions, np.float32))

    def interleave(self, out: Path, folders: Sequence[Path], sources: Array) -> None:
        joined = np.concatenate(list(map(read_vectors, folders)))
        self.write(out, joined[np.argsort(np.argsort(sources, kind="stable"))])

    def average(self, out: Path, folders: Sequence[Path], rows: Array) -> None:
        self.write(out, np.mean(list(map(read_vectors, folders)), axis=0)[rows])


@dataclass(frozen=True)
class MaskStorage(Storage):
    sizes: Array  # the height and width of each mask that is written

    def write(self, out: Path, predictions: Iterable[Array]) -> None:
        write_masks(out, predictions, self.sizes)

    def interleave(self, out: Path, folders: Sequence[Path], sources: Array) -> None:
        waiting = list(map(read_masks, folders))
        self.write(out, (next(waiting[source]) for source in sources))

    def average(self, out: Path, folders: Sequence[Path], rows: Array) -> None:
        self.write(out, mean_masks(folders, rows.tolist()))


def storage_for(mask_sizes: Array | None) -> Storage:
    return VectorStorage() if mask_sizes is None else MaskStorage(mask_sizes)


def read_vectors(folder: Path) -> Array:
    return np.load(folder / VALUES)
