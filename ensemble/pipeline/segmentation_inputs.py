"""A segmentation job's truth and image sizes, kept as stages so that files are decoded once."""

import tempfile
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

from ensemble.pipeline.job import Job, Options
from ensemble.pipeline.segmentation_recipe import SegmentationRecipe
from ensemble.pipeline.segmentation_tables import MaskTables
from oof.arrays import Array
from oof.data.masks import Masks, mask_files, read_sizes
from oof.data.names import locate
from oof.errors import OutfoldError, some
from oof.models.problem import ImageSet
from oof.store import Stage
from oof.targets import Truth
from oof.targets.segmentation import COVERAGES, Segmentation, mask_column

METHOD = 1  # raise it when the same inputs would give another result
T = TypeVar("T")


class JobWithMasks(Job):
    recipe: SegmentationRecipe

    def __init__(self, recipe: SegmentationRecipe, options: Options) -> None:
        super().__init__(recipe, options)
        self.tables = MaskTables(self)

    @property
    def image_folders(self) -> Sequence[Path]:
        """A folder of labels holds masks, which must never be taken for the images."""
        return self.data.images

    @cached_property
    def train_ids(self) -> list[str]:
        return sorted(self.labels.sheet.ids(self.labels.id))

    @cached_property
    def test_ids(self) -> list[str]:
        ids = super().test_ids
        return list(self.tables.listings[self._tests[0]]) if self._tests and not ids else ids

    @cached_property
    def listed(self) -> Truth:
        ids = self.labels.sheet.ids(self.labels.id)
        return Segmentation().truth(ids, self.masks.take(locate(ids, self.train_ids)))

    @cached_property
    def strata(self) -> Array:
        return super().strata[:, 0 if self.recipe.folds.coverage else len(COVERAGES) :]

    @cached_property
    def masks(self) -> Masks:
        return self._at_once(self.masks_stage, lambda folder: Masks.load(folder / "masks.parquet"))

    @cached_property
    def test_sizes(self) -> Array:
        return self._at_once(self.sizes_stage, lambda folder: np.load(folder / "sizes.npy"))

    @cached_property
    def masks_stage(self) -> Stage:
        labels = self.labels
        column = mask_column(labels.sheet, labels.columns)
        sheet = labels.sheet.take(locate(self.train_ids, labels.sheet.ids(labels.id)))
        files = mask_files(sheet, column)
        if absent := [file for file in files if not file.is_file()]:
            raise OutfoldError(f"{sheet.path}: no file {some(absent)}; write paths from its folder")
        sized = self._sized_files(bool(files))

        def make(out: Path) -> None:
            masks = Masks.read(sheet, column, read_sizes(sized.paths) if sized else None)
            if not masks.areas.any():
                raise OutfoldError(f"{sheet.path}: every mask is empty; name another target")
            masks.save(out / "masks.parquet")

        content = self.store.digest_files(files) if files else sheet.text(column)
        inputs = {"method": METHOD, "labels": content, "images": sized and sized.key}
        return Stage("truth", "true masks", inputs, make)

    @cached_property
    def sizes_stage(self) -> Stage:
        if self.recipe.networks or self.data.test_images:
            files = self.test_images
        else:
            files = self._hashed(
                self.tables.files(self._tests[0], self.test_ids) if self._tests else []
            )

        def make(out: Path) -> None:
            np.save(out / "sizes.npy", read_sizes(files.paths))

        return Stage("truth", "test sizes", {"test images": files.key}, make)

    @property
    def _tests(self) -> list[Path]:
        return [base.test for base in self.recipe.imported.values() if base.test]

    def _sized_files(self, masks_are_files: bool) -> ImageSet | None:
        """A code does not say how large its image is, so some file has to."""
        if not self.data.images and not self.recipe.networks:
            if masks_are_files:
                return None
            for base in self.recipe.imported.values():
                if (locate(self.train_ids, list(self.tables.listings[base.oof])) >= 0).all():
                    return self._hashed(self.tables.files(base.oof, self.train_ids))
        return self.train_images

    def _hashed(self, files: Sequence[Path]) -> ImageSet:
        return ImageSet(files, self.store.digest_files(files))

    def _at_once(self, stage: Stage, read: Callable[[Path], T]) -> T:
        """For what the folds and the other stages are planned from."""
        if self.options.dry_run and not self.store.has(stage):
            with tempfile.TemporaryDirectory() as scratch:
                stage.make(Path(scratch))
                return read(Path(scratch))
        self.store.build(stage)
        return read(self.store.folder(stage))
