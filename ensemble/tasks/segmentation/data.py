"""A segmentation job's truth and image sizes, kept as stages so that files are decoded once."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ensemble.pipeline.reading import DataReader
from ensemble.pipeline.sources import LabelSource
from ensemble.submissions.sample import Sample
from ensemble.tasks.segmentation.pixel_order import fit_rows_better
from oof.arrays import Array
from oof.data.images import find_images
from oof.data.images_decode import read_image
from oof.data.mask_files import read_probabilities, read_sizes
from oof.data.masks import Masks, mask_files
from oof.data.metadata import Metadata
from oof.data.names import locate
from oof.data.sheet import Sheet
from oof.errors import OutfoldError, some
from oof.models.imported.masks import find_masks, list_masks
from oof.store import Stage
from oof.targets import Truth
from oof.targets.labels import Labels
from oof.targets.segmentation import COVERAGES, Segmentation, mask_column

VERSION = 2


class MaskDataReader(DataReader):
    def image_folders(self, labels: Path, stated: Sequence[Path]) -> Sequence[Path]:
        """A folder of labels holds masks, which must never be taken for the images."""
        return stated

    def read_truth(self, labels: Labels, folders: Sequence[Path], classes: Sequence[str]) -> Truth:
        listed = labels.sheet.ids(labels.id)
        ids = sorted(listed)
        sheet = labels.sheet.take(locate(ids, listed))
        column = mask_column(sheet, labels.columns)
        files, sized = mask_files(sheet, column), self._sized_files(ids, folders, sheet, column)
        if absent := [file for file in files if not file.is_file()]:
            raise OutfoldError(f"{sheet.path}: no file {some(absent)}; write paths from its folder")
        order, on = self.settings.pixel_order, self.settings.mask_values
        if on and not files and sheet.path == self.settings.labels:
            raise OutfoldError(f"{sheet.path}: it holds codes, not files; remove `mask_values`")

        def read() -> Masks:
            masks = Masks.read(sheet, column, read_sizes(sized) if sized else None, on)
            if not masks.areas.any():
                fix = "check `mask_values`" if on else "name another target"
                raise OutfoldError(f"{sheet.path}: every mask is empty; {fix}")
            picture = read_image if folders else read_probabilities
            if not files and not order and fit_rows_better(masks, lambda row: picture(sized[row])):
                raise OutfoldError(
                    f"{sheet.path}: the codes fit the images better along the rows than down the "
                    'columns; set [data] pixel_order to "rows", or to "columns" if that is right'
                )
            return masks.along_rows() if order == "rows" and not files else masks

        inputs = {
            "labels": self.store.digest_files(files) if files else sheet.text(column),
            "images": self.store.digest_each(sized),
            "pixel_order": order,
            "mask_values": on,
        }
        stage = Stage(
            "truth", "true masks", VERSION, inputs, lambda out: read().save(out / "masks.parquet")
        )
        folder = self.workspace.make_early(stage)
        masks = Masks.load(folder / "masks.parquet") if folder else read()
        return Segmentation().truth(listed, masks.take(locate(listed, ids)))

    def test_ids(self, sample: Sample | None, metadata: Metadata) -> list[str]:
        ids = super().test_ids(sample, metadata)
        return list(list_masks(self._tests[0])) if self._tests and not ids else ids

    def test_mask_sizes(self, ids: list[str], own: LabelSource) -> Array | None:
        if not ids:
            return None
        if self.recipe.trained or self.settings.test_images:
            files = find_images(ids, self.settings.test_images or own.image_folders)
        elif self._tests:
            files = find_masks(ids, self._tests[0], list_masks(self._tests[0]))
        else:
            return None

        def make(out: Path) -> None:
            np.save(out / "sizes.npy", read_sizes(files))

        inputs = {"test images": self.store.digest_each(files)}
        folder = self.workspace.make_early(Stage("truth", "test sizes", VERSION, inputs, make))
        return np.load(folder / "sizes.npy") if folder else read_sizes(files)

    def strata(self, scored: LabelSource) -> Array:
        return super().strata(scored)[:, 0 if self.recipe.folds.coverage else len(COVERAGES) :]

    @property
    def _tests(self) -> list[Path]:
        return [base.test for base in self.recipe.imported.values() if base.test]

    def _sized_files(
        self, ids: list[str], folders: Sequence[Path], sheet: Sheet, column: str
    ) -> list[Path]:
        """A code does not say how large its image is, so some file has to."""
        if folders:
            return find_images(ids, folders)
        if not self.recipe.trained:
            if mask_files(sheet, column):
                return []
            for base in self.recipe.imported.values():
                if (locate(ids, list(listed := list_masks(base.oof))) >= 0).all():
                    return find_masks(ids, base.oof, listed)
        raise OutfoldError(f"{self.recipe_path}: this needs the images; set [data] images")
