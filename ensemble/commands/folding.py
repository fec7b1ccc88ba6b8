"""A fold file from a labels file alone, and a view of its balance."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from ensemble.commands.guessing import Guess, guess_labels, nearby
from ensemble.commands.guessing.images import image_column, image_files
from ensemble.commands.guessing.metadata import group_column
from oof.arrays import Array
from oof.data.metadata import Metadata
from oof.data.names import encode
from oof.errors import OutfoldError, some
from oof.folds import registry
from oof.folds.constraints import Constraints
from oof.folds.counts import balance_table
from oof.folds.groups import (
    group_names,
    id_links,
    image_link,
    part_links,
    placeholders,
    refuse_placeholders,
)
from oof.store import Output
from oof.store.keys import digest_files
from oof.store.outputs import refuse_inputs

log = logging.getLogger("outfold")


@dataclass(frozen=True)
class FoldMaker:
    """Its fields are the options of `folds`."""

    labels: Path
    id: str | None = None
    target: Sequence[str] = ()
    unknown: Sequence[str] = ()
    task: str | None = None
    k: int = 5
    group: str | None = None
    no_group: bool = False
    ungrouped: Sequence[str] = ()
    group_overlaps: bool = False
    images: Sequence[Path] = ()
    stratify: Sequence[str] = ()
    seed: int = 0

    def write(self, output: Path, force: bool = False) -> str:
        """Write the folds, and return their balance in words."""
        refuse_inputs(output, [self.labels])
        guess = self._guess()
        listed, order = guess.truth, guess.truth.id_order()
        folders = self._folders(guess)
        image = image_column(guess, image_files(folders))
        truth, metadata = listed.take(order), Metadata([guess.sheet], guess.labels.id, image=image)
        if column := self._group_column(guess):
            groups = self._groups(column, metadata, truth.ids)
            links = part_links(metadata, truth.ids, column)
        else:
            groups, links = None, [] if self.no_group else id_links(truth)
        if self.group_overlaps:
            groups = _with_overlaps(*_images(guess, metadata, truth.ids, folders), groups)
        elif folders:  # one that nobody named may turn out to hold other images
            with suppress(*([] if self.images else [OutfoldError])):
                rows, files = _images(guess, metadata, truth.ids, folders)
                links.append(image_link(rows, _contents(files), self.k))
        strata = [metadata.strata(name, truth.ids) for name in self.stratify]
        strata.insert(0, truth.target.strata(truth.y))
        folds = Constraints(np.hstack(strata), groups, links).split(self.k, self.seed)

        name = registry.fingerprint(truth.ids, folds)
        saved = _saved_fingerprint(output, guess.labels.id)
        if saved not in (None, name) and not force:
            raise OutfoldError(
                f"{output}: it holds other folds, which tables may rely on; name another file, or "
                "pass --force"
            )
        with Output(output, "fold file", force or saved == name).writing() as draft:
            registry.write_registry(draft, listed.ids, folds[np.argsort(order)])
        return f"{balance_table(truth, folds)}\nWrote {output}, fingerprint {name}"

    def _guess(self) -> Guess:
        return guess_labels(
            self.labels,
            self.id,
            self.target,
            self.task,
            sample=nearby.read(nearby.sample(self.labels)),
            test_rows=nearby.read(nearby.test_rows(self.labels)),
            unknown=self.unknown,
            other=[name for name in (self.group, *self.stratify) if name],
            several_rows=True,
        )

    def _group_column(self, guess: Guess) -> str | None:
        column = None if self.no_group else self.group or group_column(guess)
        return column if self.group or column not in self.stratify else None

    def _groups(self, column: str, metadata: Metadata, ids: list[str]) -> Array:
        sheet, ungrouped = metadata.column(column, ids), list(self.ungrouped)
        if self.group:
            refuse_placeholders(sheet, column, ungrouped or None, "--ungrouped")
        else:
            log.info(f"Keeping rows with the same {column!r} in one fold; --no-group does not")
            if ungrouped := ungrouped or placeholders(sheet.text(column)):
                log.info(f"Each row with {some(ungrouped)} there is a group of its own")
        return encode(group_names(sheet.text(column), ungrouped))

    def _folders(self, guess: Guess) -> Sequence[Path]:
        """Of the images. A folder of labels holds them, unless it holds masks."""
        if self.images or (self.labels.is_dir() and not guess.truth.masks):
            return self.images or [self.labels]
        return [self.labels.parent] if self.group_overlaps else nearby.train_images(self.labels)


def _images(
    guess: Guess, metadata: Metadata, ids: list[str], folders: Sequence[Path]
) -> tuple[Array, list[Path]]:
    """Each image's row, and its file."""
    owners, names = metadata.images_of(ids)
    found = guess.task.images_of(names, folders)
    return np.repeat(encode(owners), list(map(len, found))), list(chain(*found))


def _contents(files: Sequence[Path]) -> list[str]:
    """A name for each file's bytes. A file whose size is its own need not be read."""
    sizes = [file.stat().st_size for file in files]
    shared = np.bincount(codes := encode(sizes))[codes] > 1
    return [
        digest_files([file]) if read else str(size)
        for file, size, read in zip(files, sizes, shared, strict=True)
    ]


def _with_overlaps(rows: Array, files: list[Path], groups: Array | None) -> Array:
    from oof.matching import overlap_groups

    found = overlap_groups(files, owners=rows if groups is None else groups[rows])
    groups = registry.renumber(found[np.unique(rows, return_index=True)[1]])
    sizes = np.bincount(groups)
    log.info(f"{sizes[sizes > 1].sum():,} rows share a group, in {(sizes > 1).sum():,} groups")
    return groups


def _saved_fingerprint(path: Path, id_column: str) -> str | None:
    try:
        return registry.fingerprint(*registry.read_registry(path, id_column))
    except OutfoldError:
        return None
