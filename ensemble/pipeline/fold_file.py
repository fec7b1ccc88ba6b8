"""A recipe's fold file: where it lies, what it holds, and the folds that it gets when new."""

import logging
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ensemble.pipeline.options import Workspace
from ensemble.pipeline.recipe import FoldSettings
from oof.arrays import Array
from oof.data.names import locate, pick
from oof.errors import OutfoldError, some
from oof.folds import registry
from oof.folds.constraints import Constraints
from oof.folds.splits import TRAIN_ONLY
from oof.store import digest

log = logging.getLogger("outfold")


@dataclass(frozen=True)
class FoldFile:
    settings: FoldSettings
    workspace: Workspace
    id_column: str
    listed_ids: list[str]  # of every row of the labels file, in its order

    @cached_property
    def path(self) -> Path:
        """Where the folds are read from."""
        if self.settings.file:
            return self.settings.file
        return next(filter(Path.exists, (self._destination, *self._homes)), self._destination)

    @cached_property
    def _homes(self) -> tuple[Path, Path]:
        """Beside the recipe, and in the work folder. Other settings get a file of their own."""
        folds, recipe = self.settings, self.workspace.options.recipe
        changed = folds.model_dump(exclude_defaults=True, exclude={"ungrouped"})
        tag = f".k{folds.k}-{digest(changed)[:6]}" if changed else ""
        name = f"{recipe.stem}{tag}.folds.csv"
        return recipe.with_name(name), self.workspace.store.root / name

    @cached_property
    def _destination(self) -> Path:
        beside, in_work_folder = self._homes
        return beside if os.access(beside.parent, os.W_OK) else in_work_folder

    @property
    def is_new(self) -> bool:
        return not self.settings.file and not self.path.exists()

    @cached_property
    def _saved(self) -> tuple[list[str], Array]:
        return registry.read_registry(self.path, self.id_column, self.listed_ids)

    @cached_property
    def _rows(self) -> Array:
        """Where each row of the labels file stands in the fold file, or -1."""
        return locate(self.listed_ids, self._saved[0])

    def train_only(self) -> Array:
        """Whether the file gives each row of the labels file the fold -1."""
        if self.is_new:
            return np.zeros(len(self.listed_ids), bool)
        found = np.r_[self._saved[1], 0][self._rows] == TRAIN_ONLY
        if found.all():
            raise OutfoldError(f"{self.path}: every row has the fold -1; give some another")
        return found

    def saved(self, scored: Array, constraints: Constraints) -> Array | None:
        """The folds of these rows of the labels file, if they have been saved."""
        if self.is_new:
            return None
        path, wanted, at = self.path, self.settings, self._rows[scored]
        folds = self._saved[1][at]
        if (new := at < 0).any():
            folds = self._extended(folds, new, pick(self.listed_ids, scored[new]), constraints)
        folds = registry.renumber(folds)
        found = folds.max() + 1
        if not wanted.file and "k" in wanted.model_fields_set and found != wanted.k:
            raise OutfoldError(
                f"{path}: it holds {found} folds and the recipe asks for {wanted.k}; "
                "remove [folds] k, or move this file away to get new folds"
            )
        if cut := registry.split_groups(folds, constraints.groups):
            raise OutfoldError(
                f"{path}: these folds split {cut}, which leaks; keep each group in one fold, or "
                "list values that mean no group under [folds] ungrouped"
            )
        constraints.warn_of_splits(folds, path)
        return folds

    def _extended(
        self, folds: Array, new: Array, new_ids: list[str], constraints: Constraints
    ) -> Array:
        """New rows join a file of our own, and no saved row moves."""
        if self.settings.file:
            raise OutfoldError(f"{self.path}: no fold for {some(new_ids)}; add a row for each")
        if new.all():
            raise OutfoldError(
                f"{self.path}: these folds are for other ids; delete it to make new ones"
            )
        saved_ids, saved = self._saved
        folds = constraints.extend(folds, new, saved[saved != TRAIN_ONLY])
        log.warning(f"{self.path}: {new.sum():,} new rows get a fold; the saved rows keep theirs")
        self._write(saved_ids + new_ids, np.r_[saved, folds[new]])
        return folds

    def split(self, constraints: Constraints) -> Array:
        """Where there are too few groups for the default number of folds, each is one."""
        wanted, k, groups = self.settings, self.settings.k, constraints.groups
        if "k" not in wanted.model_fields_set and groups is not None and 0 < groups.max() < k - 1:
            k = groups.max() + 1
            log.warning(f"There are only {k} groups, and so {k} folds; expect a rough score")
        return constraints.split(k, wanted.seed)

    def save(self, ids: list[str], folds: Array) -> None:
        """In the order of the labels file."""
        order = locate(self.listed_ids, ids)
        if self._write(pick(ids, order), folds[order]):
            name = registry.fingerprint(ids, folds)
            log.info(f"Saved the folds in {self._destination} (fingerprint {name})")

    def _write(self, ids: list[str], folds: Array) -> bool:
        if writes := not self.workspace.options.dry_run:
            registry.write_registry(self._destination, ids, folds)
        return writes
