"""All that is taken from the images of some sets. It holds no labels."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from oof.arrays import Array


@dataclass(frozen=True)
class Survey:
    """An image's number is its set's row times the size of a set, plus its position.

    Pairs are listed and directed by the images' content, so names and order leave no trace.
    """

    precedence: Array  # (sets, size): each image's rank by content, which settles ties
    groups: Array  # (sets,): sets that overlap, directly or through others, share a number
    pairs: Array  # (pairs, 2): images of one set that register
    unregistered: Array  # (pairs, 2): those that do not
    patches: Array  # (pairs, patches, 2, side, side, 3) bytes, with the exposures evened out
    context: Array  # (pairs, 2, columns): facts about the whole pair, read in either direction
    points: Array  # (pairs, points, 2, 2): a few matches, as shares of each image's x and y
    twins: Array  # (twins, 2): images of neighbouring sets that are from the same day
    quality: Array  # (twins,): from 0 to 1

    @property
    def size(self) -> int:
        return self.precedence.shape[1]

    @property
    def sets(self) -> Array:
        """The row of each pair's set."""
        return self.pairs[:, 0] // self.size

    def gaps(self, days: Array) -> Array:
        """How much later each pair's second image is."""
        return np.diff(days.ravel()[self.pairs])[:, 0]

    def save(self, folder: Path) -> None:
        for field in fields(self):
            np.save(folder / f"{field.name}.npy", getattr(self, field.name))

    @classmethod
    def load(cls, folder: Path) -> "Survey":
        return cls(*(np.load(folder / f"{f.name}.npy", mmap_mode="r") for f in fields(cls)))
