"""A segmentation model made elsewhere, as folders of probability masks named by id."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np

from oof.arrays import Array
from oof.data.images import walk
from oof.data.mask_files import read_probabilities, require_size
from oof.data.names import EXTENSIONS, IMAGE_EXTENSION, locate, pick
from oof.errors import OutfoldError, some
from oof.folds.registry import folds_of
from oof.models.base import NO_FOLD, NO_ROW, ImportContext, ImportedModel, Plan
from oof.settings import RecipePath
from oof.store import Stage
from oof.tables.masks import to_levels, write_masks

VERSION = 2


class ImportedMasks(ImportedModel):
    targets: ClassVar = ("segmentation",)

    oof: RecipePath
    test: RecipePath | None = None
    folds: RecipePath | None = None
    check_test: bool = True

    def plan(self, name: str, context: ImportContext) -> Plan:
        truth, listed = context.truth, list_masks(self.oof)
        rows = locate(truth.ids, list(listed)) >= 0
        if not rows.any():
            raise OutfoldError(
                f"{self.oof}: {some(listed, 3)} are not ids of the labels; name each file by its id"
            )
        folds = np.where(rows, NO_FOLD, NO_ROW)
        if self.folds:  # a row that its model only trained on has the fold NO_ROW
            folds[rows] = folds_of(self.folds, pick(truth.ids, rows), context.id_column)
        ids = pick(truth.ids, rows := folds != NO_ROW)
        assert truth.masks is not None
        files, sizes = find_masks(ids, self.oof, listed), truth.masks.sizes[rows]
        key = context.store.digest_files
        oof, test = masks_stage("oof", f"{name} OOF", files, sizes, key(files)), None
        if self.test and context.test_mask_sizes is not None:
            files = find_masks(context.test_ids, self.test, list_masks(self.test))
            test = masks_stage("test", f"{name} test", files, context.test_mask_sizes, key(files))
        return Plan(truth.labels, folds, oof, test, context.test_ids)


def masks_stage(kind: str, name: str, files: Sequence[Path], sizes: Array, key: str) -> Stage:
    """`key` tells these files from others."""

    def make(out: Path) -> None:
        write_masks(out, read_levels(files, sizes), sizes)

    return Stage(kind, name, VERSION, {"masks": key, "sizes": sizes}, make)


def list_masks(folder: Path) -> dict[str, str]:
    """Each file by id, from any depth, so that a subfolder per fold is fine."""
    found: dict[str, str] = {}
    for _, file in walk([folder], {"npy", *EXTENSIONS}):
        id_ = IMAGE_EXTENSION.sub("", file.rpartition("/")[2].rpartition(".")[0])
        if found.setdefault(id_, file) != file:
            raise OutfoldError(f"{folder / file}: {found[id_]} has the same id; keep one of them")
    if not found:
        raise OutfoldError(f"{folder}: no masks here; name a folder of image or .npy files")
    return dict(sorted(found.items()))


def find_masks(ids: Sequence[str], folder: Path, listed: dict[str, str]) -> list[Path]:
    at, files = locate(ids, list(listed)), list(listed.values())
    if (at < 0).any():
        raise OutfoldError(f"{folder}: no mask for {some(pick(ids, at < 0))}; predict every id")
    return [folder / files[row] for row in at]


def read_levels(paths: Sequence[Path], sizes: Array) -> Iterator[Array]:
    brightest = 0
    for path, size in zip(paths, sizes, strict=True):
        levels = to_levels(read_probabilities(path))
        require_size(path, levels, size)
        brightest = max(brightest, levels.max())
        yield levels
    # A few new images may all be empty, but not dozens.
    if brightest <= 1 and len(paths) >= 30:
        raise OutfoldError(
            f"{paths[0].parent}: no probability is above 1/255; save integers on their full "
            "range, with 255 or 65535 for 1"
        )
