"""A recipe joined to its data: labels, metadata, images, groups and folds, each read once."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ensemble.pipeline import runner
from ensemble.pipeline.options import Options
from ensemble.pipeline.workers import Workers
from ensemble.submissions.sample import Sample
from ensemble.tasks import task_named
from oof.arrays import Array
from oof.data.files import expand, read_sheet
from oof.data.images import find_images, list_images
from oof.data.labels import Labels
from oof.data.metadata import Metadata
from oof.data.names import locate
from oof.errors import OutfoldError, some, suggest
from oof.folds import registry
from oof.folds.splitters import split
from oof.models.problem import ImageSet, Problem
from oof.store import Stage, digest
from oof.targets import Truth

log = logging.getLogger("outfold")


class JobData:
    def __init__(self, recipe: Any, options: Options) -> None:
        self.recipe, self.options, self.store = recipe, options, options.store
        self.data, self.task = recipe.data, task_named(recipe.data.task)
        code = options.recipe.absolute().parent
        self.workers = Workers(self.store.root, code, options.jobs, options.scheduler)
        self.early: list[Stage] = []

    def make_early(self, stage: Stage) -> Path | None:
        """The folder of a stage that others are planned from. A dry run may have none."""
        self.early.append(stage)
        if not self.options.dry_run:
            runner.run([stage], self.store, self.workers)
        elif not self.store.has(stage):
            return None
        return self.store.folder(stage)

    @property
    def input_paths(self) -> list[Path]:
        return [self.options.recipe, self.registry_path, *self.recipe.paths()]

    def groups_of(self, ids: Sequence[str]) -> Array | None:
        groups = self.groups
        return None if groups is None else registry.renumber(groups[locate(ids, self.truth.ids)])

    @cached_property
    def labels(self) -> Labels:
        other = [self.recipe.folds.group]
        return Labels.open(self.data.labels, self.data.id, self.data.target, other)

    @cached_property
    def listed(self) -> Truth:
        """The truth in the order of the labels file."""
        return self.labels.truth(self.task.target, self.data.separator, self.data.classes)

    @cached_property
    def truth(self) -> Truth:
        return self.listed.by_id()

    @cached_property
    def sorted_rows(self) -> Array:
        """Where each row of the labels file stands in `truth`."""
        return locate(self.listed.ids, self.truth.ids)

    @cached_property
    def sample(self) -> Sample | None:
        path = self.data.sample_submission
        return Sample.read(path, self.labels.id) if path else None

    @cached_property
    def train_ids(self) -> list[str]:
        return self.truth.ids

    @cached_property
    def test_ids(self) -> list[str]:
        if self.sample:
            return self.sample.ids
        return list(list_images(self.data.test_images)) if self.data.test_images else []

    @cached_property
    def metadata(self) -> Metadata:
        return replace(self.test_metadata, own=self.labels.sheet)

    @cached_property
    def test_metadata(self) -> Metadata:
        """Without the labels file, since test ids may repeat training ids."""
        sheets = [read_sheet(path, self.labels.id) for path in expand(self.data.metadata)]
        return Metadata(sheets, self.labels.id)

    @cached_property
    def groups(self) -> Array | None:
        group = self.recipe.folds.group
        return self.with_overlaps(self.metadata.groups(group, self.truth.ids) if group else None)

    def with_overlaps(self, stated: Array | None) -> Array | None:
        """The stated groups, joined where their images overlap."""
        if not self.recipe.folds.group_overlaps:
            return stated
        images, jobs = self.train_images, self.options.jobs

        def make(out: Path) -> None:
            from oof.matching import overlap_groups

            np.save(out / "groups.npy", overlap_groups(images.paths, jobs, stated))

        inputs = {"images": images.key, "groups": stated}
        folder = self.make_early(Stage("overlaps", "overlapping images", inputs, make))
        return np.load(folder / "groups.npy") if folder else stated

    @cached_property
    def strata(self) -> Array:
        stratify, truth = self.recipe.folds.stratify, self.truth
        own = truth.target.strata(truth.y)
        if isinstance(stratify, bool):
            return own if stratify else own[:, :0]
        others = [name for name in stratify if not self.labels.is_target(name)]
        return np.hstack([own, *(self.metadata.strata(name, truth.ids) for name in others)])

    @property
    def registry_path(self) -> Path:
        """Beside the recipe. Other fold settings get a file of their own, and spare this one."""
        folds, recipe = self.recipe.folds, self.options.recipe
        if folds.file:
            return folds.file
        changed = folds.model_dump(exclude_defaults=True)
        tag = f".k{folds.k}-{digest(changed)[:6]}" if changed else ""
        return recipe.with_name(f"{recipe.stem}{tag}.folds.csv")

    @cached_property
    def saved_folds(self) -> Array | None:
        path, ids = self.registry_path, self.truth.ids
        if self.recipe.folds.file:
            folds = registry.folds_of(path, ids, self.labels.id)
        elif path.exists():
            save = not self.options.dry_run
            folds = registry.extend_registry(path, ids, self.strata, self.groups, save)
            wanted, found = self.recipe.folds, len(np.unique(folds))
            if "k" in wanted.model_fields_set and found != wanted.k:
                raise OutfoldError(
                    f"{path}: it holds {found} folds and the recipe asks for {wanted.k}; "
                    "remove [folds] k, or move this file away to get new folds"
                )
        else:
            return None
        if cut := registry.split_groups(folds, self.groups):
            raise OutfoldError(
                f"{path}: these folds split {cut}, which leaks; keep each group in one fold"
            )
        return registry.renumber(folds)

    def new_folds(self) -> Array:
        return self.split(self.strata, self.groups)

    def split(self, strata: Array, groups: Array | None) -> Array:
        """Where there are too few groups for the default number of folds, each is one."""
        wanted, k = self.recipe.folds, self.recipe.folds.k
        if "k" not in wanted.model_fields_set and groups is not None and 0 < groups.max() < k - 1:
            k = groups.max() + 1
            log.warning(f"There are only {k} groups, and so {k} folds; expect a rough score")
        return split(strata, k, groups, wanted.seed)

    @cached_property
    def folds(self) -> Array:
        """The registry's fold for each row of the truth, made and saved on first use."""
        if self.saved_folds is not None:
            return self.saved_folds
        folds = registry.renumber(self.new_folds())
        if not self.options.dry_run:
            registry.write_registry(self.registry_path, self.listed.ids, folds[self.sorted_rows])
            name = registry.fingerprint(self.truth.ids, folds)
            log.info(f"Saved the folds in {self.registry_path} (fingerprint {name})")
        return folds

    @property
    def image_folders(self) -> Sequence[Path]:
        return self.data.images or ([self.data.labels] if self.data.labels.is_dir() else [])

    @cached_property
    def train_images(self) -> ImageSet:
        if not self.image_folders:
            raise OutfoldError(f"{self.options.recipe}: this needs the images; set [data] images")
        return self.hashed(find_images(self.train_ids, self.image_folders))

    @cached_property
    def test_images(self) -> ImageSet:
        folders = self.data.test_images or self.image_folders
        paths = find_images(self.test_ids, folders) if self.test_ids else []
        if not self.data.test_images and (both := set(self.test_ids) & set(self.train_ids)):
            raise OutfoldError(
                f"{self.options.recipe}: the test ids {some(sorted(both))} are training ids too; "
                "name the test images' folder under [data] test_images"
            )
        return self.hashed(paths)

    def hashed(self, paths: Sequence[Path]) -> ImageSet:
        return ImageSet(paths, self.store.digest_files(paths))

    @cached_property
    def problem(self) -> Problem:
        train, test = self.train_images, self.test_images
        if not self.folds.any():
            raise OutfoldError(f"{self.registry_path}: all rows are in one fold; use two or more")
        return Problem(self.truth, self.folds, self.groups, train, test)

    def label_positions(self, names: Sequence[str], key: str) -> list[int]:
        for name in names:
            if name not in self.truth.labels:
                hint = suggest(name, self.truth.labels)
                raise OutfoldError(f"{self.options.recipe}: {key}: no label {name!r}; {hint}")
        return locate(names, self.truth.labels).tolist()
