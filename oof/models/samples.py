"""What a base model is given: samples to predict, and a training set to fit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from oof.arrays import Array
from oof.data.metadata import Metadata, typed_column
from oof.data.names import encode, pick
from oof.store import digest
from oof.targets import Truth


@dataclass(frozen=True)
class Samples:
    """Rows without their targets. A row with several images is a run of samples with one id."""

    ids: list[str]
    positions: Array  # where each sample stands in the arrays of `prepared`
    images: Sequence[Path] = ()  # empty where no model reads images
    digests: Sequence[str] = ()  # of each image's bytes
    metadata: Mapping[str, pl.Series] = field(default_factory=dict)  # numbers or text, with nulls
    mask_sizes: Array | None = None  # in segmentation, each image's height and width
    # The folders of the model's `shared` and `prepare` stages, by the names that it gave them.
    prepared: Mapping[str, Sequence[Path]] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        ids: list[str],
        images: Sequence[Path] = (),
        digests: Sequence[str] = (),
        metadata: Mapping[str, pl.Series] | None = None,
        mask_sizes: Array | None = None,
    ) -> Self:
        return cls(ids, np.arange(len(ids)), images, digests, metadata or {}, mask_sizes)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def rows(self) -> Array:
        """The number of each sample's row."""
        return encode(self.ids)

    @cached_property
    def images_key(self) -> str:
        return digest(self.digests)

    def take(self, chosen: Array) -> Self:
        """`chosen` holds positions, or a boolean for each sample."""
        at = np.arange(len(self))[chosen]
        return replace(
            self,
            ids=pick(self.ids, at),
            positions=self.positions[at],
            images=[self.images[n] for n in at] if self.images else (),
            digests=pick(self.digests, at) if self.digests else (),
            metadata={name: column[at] for name, column in self.metadata.items()},
            mask_sizes=None if self.mask_sizes is None else self.mask_sizes[at],
        )

    def followed_by(self, other: "Samples", prefix: str, offset: int) -> Self:
        """`other`'s ids get a prefix, since they may repeat ours, and its positions an offset."""
        sizes = [each for each in (self.mask_sizes, other.mask_sizes) if each is not None]
        return replace(
            self,
            ids=[*self.ids, *(prefix + id_ for id_ in other.ids)],
            positions=np.r_[self.positions, other.positions + offset],
            images=[*self.images, *other.images],
            digests=[*self.digests, *other.digests],
            metadata={n: pl.concat([own, other.metadata[n]]) for n, own in self.metadata.items()},
            mask_sizes=np.vstack(sizes) if sizes else None,
        )

    def folder(self, name: str) -> Path:
        """Of a shared stage."""
        return self.prepared[name][0]

    def mean_by_row(self, values: Array) -> Array:
        """From (samples, columns) to (rows, columns)."""
        if not len(self) or self.rows[-1] + 1 == len(self):
            return values
        counts = np.bincount(self.rows)
        return np.add.reduceat(values, np.cumsum(counts) - counts) / counts[:, None]


def read_samples(
    ids: list[str],
    metadata: Metadata,
    numeric: Mapping[str, bool],
    find_images: Callable[[Sequence[str]], list[Path]],
    digest_each: Callable[[Sequence[Path]], list[str]],
    mask_sizes: Array | None = None,
) -> Samples:
    """`numeric` names the columns to read, and says which of them hold numbers."""
    ids, names = metadata.images_of(ids)
    images = find_images(names)
    columns = {c: typed_column(metadata.column(c, ids, names), c, numeric[c]) for c in numeric}
    return Samples.of(ids, images, digest_each(images), columns, mask_sizes)


@dataclass(frozen=True)
class TrainingSet:
    name: str  # of the model and its split, for messages
    samples: Samples
    truth: Truth  # for each sample
    groups: Array  # for each sample; an inner split must keep a group whole


@dataclass(frozen=True)
class Problem:
    """All that a job's models are planned from. The scored rows come first."""

    truth: Truth
    folds: Array  # for each row of the truth, 0 to k - 1, or TRAIN_ONLY
    groups: Array | None
    train: Samples  # of the rows of the truth, in their order
    test: Samples  # in the order of their sorted ids; may be empty
    test_ids: list[str]  # in the order of the submission
    # What else than a group keeps a row that only trains out of a fold; see `Split.holding_out`.
    links: Sequence[tuple[Array, Array]] = ()
