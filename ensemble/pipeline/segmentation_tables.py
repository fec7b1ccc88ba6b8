"""A job's base masks: trained or imported, each model's as one stage with `oof` and `test`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ensemble.pipeline.sharing import NO_FOLD, NO_ROW, Shared, share
from oof.arrays import Array
from oof.data.names import locate, pick
from oof.errors import OutfoldError, some
from oof.folds.registry import folds_of
from oof.models.imported.masks import find_masks, list_masks, read_levels
from oof.models.networks import unet
from oof.store import Stage
from oof.tables.masks import mean_masks, read_masks, write_masks

if TYPE_CHECKING:
    from ensemble.pipeline.segmentation_inputs import JobWithMasks


@dataclass
class MaskTables:
    job: "JobWithMasks"

    @cached_property
    def trained(self) -> dict[str, dict[int, Stage]]:
        job = self.job
        return {
            name: unet.plan(name, settings, job.problem, job.masks, job.test_sizes)
            for name, settings in job.recipe.networks.items()
        }

    @cached_property
    def listings(self) -> dict[Path, dict[str, str]]:
        """The files in each folder of imported masks."""
        bases = self.job.recipe.imported.values()
        return {folder: list_masks(folder) for b in bases for folder in (b.oof, b.test) if folder}

    def files(self, folder: Path, ids: Sequence[str]) -> list[Path]:
        return find_masks(ids, folder, self.listings[folder])

    @cached_property
    def covered(self) -> dict[str, Array]:
        """For each model, which rows of the truth it has a mask for."""
        job = self.job
        covered = {name: np.isin(job.folds, list(plan)) for name, plan in self.trained.items()}
        for name, base in job.recipe.imported.items():
            listed = list(self.listings[base.oof])
            covered[name] = locate(job.train_ids, listed) >= 0
            if not covered[name].any():
                raise OutfoldError(
                    f"{base.oof}: {some(listed, 3)} are not ids of the labels; name each file by "
                    "its id"
                )
        return covered

    @cached_property
    def shared(self) -> Shared:
        job, stated = self.job, {}
        for name, base in job.recipe.imported.items():
            rows = self.covered[name]
            stated[name] = np.where(rows, NO_FOLD, NO_ROW)
            if base.folds:
                stated[name][rows] = folds_of(base.folds, pick(job.train_ids, rows), job.labels.id)
        return share(job, self.trained, stated)

    @cached_property
    def rows(self) -> Array:
        """The rows of the truth that all models cover."""
        return locate(self.shared.truth.ids, self.job.train_ids)

    @cached_property
    def stages(self) -> dict[str, Stage]:
        """In the order of `shared.status`."""
        return {
            name: self._joined(name) if name in self.trained else self._imported(name)
            for name in self.shared.status
        }

    def oof(self, among: Array | slice = slice(None)) -> Iterator[Sequence[Array]]:
        """Every model's mask for each of the shared rows, or for some of them."""
        readers = (
            read_masks(
                self._folder(name) / "oof", (self.covered[name].cumsum() - 1)[self.rows[among]]
            )
            for name in self.stages
        )
        return zip(*readers, strict=True)

    def test(self, rows: Array | None = None) -> Iterator[Sequence[Array]]:
        return zip(*(read_masks(self._folder(n) / "test", rows) for n in self.stages), strict=True)

    def _folder(self, name: str) -> Path:
        return self.job.store.folder(self.stages[name])

    def _joined(self, name: str) -> Stage:
        job, plan, rows = self.job, self.trained[name], self.covered[name]
        order = np.searchsorted(list(plan), job.folds[rows])
        make = partial(_join_folds, order, job.masks.sizes[rows], job.test_sizes)
        return Stage("tables", f"{name} masks", {"folds": order}, make, tuple(plan.values()))

    def _imported(self, name: str) -> Stage:
        job, base, rows = self.job, self.job.recipe.imported[name], self.covered[name]
        parts = {"oof": (self.files(base.oof, pick(job.train_ids, rows)), job.masks.sizes[rows])}
        if base.test:
            parts["test"] = (self.files(base.test, job.test_ids), job.test_sizes)

        def make(out: Path) -> None:
            for part, (files, sizes) in parts.items():
                write_masks(out / part, read_levels(files, sizes), sizes)

        inputs = {f"{part} masks": [job.store.digest_files(f), s] for part, (f, s) in parts.items()}
        return Stage("tables", f"{name} masks", inputs, make)


def _join_folds(order: Array, sizes: Array, test_sizes: Array, out: Path, *folds: Path) -> None:
    """`order` says which of the folds predicted each row."""
    waiting = [read_masks(fold / "oof") for fold in folds]
    write_masks(out / "oof", (next(waiting[position]) for position in order), sizes)
    write_masks(out / "test", mean_masks([fold / "test" for fold in folds]), test_sizes)
