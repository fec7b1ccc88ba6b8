"""What a base model is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from oof.arrays import Array
from oof.targets import Truth


@dataclass(frozen=True)
class ImageSet:
    paths: Sequence[Path]
    key: str  # the hash of the files' bytes, in order


@dataclass(frozen=True)
class Problem:
    truth: Truth
    folds: Array  # 0 to k - 1, per row of the truth
    groups: Array | None  # an integer per row; rows of a group never straddle a split
    train: ImageSet  # per row of the truth
    test: ImageSet  # may be empty
