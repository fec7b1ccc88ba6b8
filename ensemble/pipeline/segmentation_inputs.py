"""A segmentation job's truth and image sizes, kept as stages so that files are decoded once."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from ensemble.pipeline.segmentation_recipe import SegmentationRecipe
from ensemble.pipeline.segmentation_tables import MaskTables
from ensemble.pipeline.stacked_job import StackedJob
from oof.arrays import Array
from oof.data.masks import Masks, mask_files, read_sizes
from oof.data.names import locate
from oof.data.sheet import Sheet
from oof.errors import OutfoldError, some
from oof.models.problem import ImageSet
from oof.store import Stage
from oof.targets import Truth
from oof.targets.segmentation import COVERAGES, Segmentation, mask_column

METHOD = 1  # raise it when the same inputs would give another result


class JobWithMasks(StackedJob):
    recipe: SegmentationRecipe

    @cached_property
    def first(self) -> MaskTables:
        return MaskTables(self)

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
        return list(self.first.listings[self._tests[0]]) if self._tests and not ids else ids

    @property
    def test_rows(self) -> list[str]:
        return self.test_ids

    @cached_property
    def listed(self) -> Truth:
        ids = self.labels.sheet.ids(self.labels.id)
        return Segmentation().truth(ids, self.masks.take(locate(ids, self.train_ids)))

    @cached_property
    def strata(self) -> Array:
        return super().strata[:, 0 if self.recipe.folds.coverage else len(COVERAGES) :]

    @cached_property
    def masks(self) -> Masks:
        folder = self.make_early(self.masks_stage)
        return Masks.load(folder / "masks.parquet") if folder else self._read_masks()

    @cached_property
    def masks_stage(self) -> Stage:
        sheet, column = self._mask_cells
        files, sized = mask_files(sheet, column), self._sized_files
        if absent := [file for file in files if not file.is_file()]:
            raise OutfoldError(f"{sheet.path}: no file {some(absent)}; write paths from its folder")
        content = self.store.digest_files(files) if files else sheet.text(column)
        inputs = {"method": METHOD, "labels": content, "images": sized and sized.key}
        return Stage(
            "truth",
            "true masks",
            inputs,
            lambda out: self._read_masks().save(out / "masks.parquet"),
        )

    @cached_property
    def test_sizes(self) -> Array:
        if self.recipe.networks or self.data.test_images:
            files = self.test_images
        else:
            files = self.hashed(
                self.first.files(self._tests[0], self.test_ids) if self._tests else []
            )

        def make(out: Path) -> None:
            np.save(out / "sizes.npy", read_sizes(files.paths))

        folder = self.make_early(Stage("truth", "test sizes", {"test images": files.key}, make))
        return np.load(folder / "sizes.npy") if folder else read_sizes(files.paths)

    @cached_property
    def _mask_cells(self) -> tuple[Sheet, str]:
        labels = self.labels
        sheet = labels.sheet.take(locate(self.train_ids, labels.sheet.ids(labels.id)))
        return sheet, mask_column(sheet, labels.columns)

    def _read_masks(self) -> Masks:
        (sheet, column), sized = self._mask_cells, self._sized_files
        masks = Masks.read(sheet, column, read_sizes(sized.paths) if sized else None)
        if not masks.areas.any():
            raise OutfoldError(f"{sheet.path}: every mask is empty; name another target")
        return masks

    @property
    def _tests(self) -> list[Path]:
        return [base.test for base in self.recipe.imported.values() if base.test]

    @cached_property
    def _sized_files(self) -> ImageSet | None:
        """A code does not say how large its image is, so some file has to."""
        if not self.data.images and not self.recipe.networks:
            if mask_files(*self._mask_cells):
                return None
            for base in self.recipe.imported.values():
                if (locate(self.train_ids, list(self.first.listings[base.oof])) >= 0).all():
                    return self.hashed(self.first.files(base.oof, self.train_ids))
        return self.train_images
