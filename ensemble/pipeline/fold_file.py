"""A recipe's fold file: where it lies, what it holds, and the folds that it gets when new."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ensemble.pipeline.options import Options
from ensemble.pipeline.recipe import FoldSettings
from oof.arrays import Array
from oof.data.names import locate, pick
from oof.errors import OutfoldError
from oof.folds import registry
from oof.folds.splits import TRAIN_ONLY
from oof.folds.splitters import split
from oof.store import digest

log = logging.getLogger("outfold")


@dataclass(frozen=True)
class FoldFile:
    settings: FoldSettings
    options: Options
    id_column: str

    @property
    def path(self) -> Path:
        """Beside the recipe. Other fold settings get a file of their own, and spare this one."""
        folds, recipe = self.settings, self.options.recipe
        if folds.file:
            return folds.file
        changed = folds.model_dump(exclude_defaults=True)
        tag = f".k{folds.k}-{digest(changed)[:6]}" if changed else ""
        return recipe.with_name(f"{recipe.stem}{tag}.folds.csv")

    def train_only(self, ids: list[str]) -> Array:
        """Whether the file gives each of these ids the fold -1."""
        if not self.settings.file and not self.path.exists():
            return np.zeros(len(ids), bool)
        saved_ids, saved = registry.read_registry(self.path, self.id_column)
        if TRAIN_ONLY not in saved:
            return np.zeros(len(ids), bool)
        found = np.r_[saved, 0][locate(ids, saved_ids)] == TRAIN_ONLY
        if found.all():
            raise OutfoldError(f"{self.path}: every row has the fold -1; give some another")
        return found

    def saved(self, ids: list[str], strata: Array, groups: Array | None) -> Array | None:
        """The folds of these ids, if the file exists. New rows join a file of our own."""
        path, wanted = self.path, self.settings
        if wanted.file:
            folds = registry.folds_of(path, ids, self.id_column)
        elif path.exists():
            folds = registry.extend_registry(path, ids, strata, groups, not self.options.dry_run)
            found = len(np.unique(folds))
            if "k" in wanted.model_fields_set and found != wanted.k:
                raise OutfoldError(
                    f"{path}: it holds {found} folds and the recipe asks for {wanted.k}; "
                    "remove [folds] k, or move this file away to get new folds"
                )
        else:
            return None
        if cut := registry.split_groups(folds, groups):
            raise OutfoldError(
                f"{path}: these folds split {cut}, which leaks; keep each group in one fold"
            )
        return registry.renumber(folds)

    def split(self, strata: Array, groups: Array | None) -> Array:
        """Where there are too few groups for the default number of folds, each is one."""
        wanted, k = self.settings, self.settings.k
        if "k" not in wanted.model_fields_set and groups is not None and 0 < groups.max() < k - 1:
            k = groups.max() + 1
            log.warning(f"There are only {k} groups, and so {k} folds; expect a rough score")
        return split(strata, k, groups, wanted.seed)

    def save(self, ids: list[str], folds: Array, listed_ids: list[str]) -> None:
        """In the order of the labels file."""
        if not self.options.dry_run:
            order = locate(listed_ids, ids)
            registry.write_registry(self.path, pick(ids, order), folds[order])
            name = registry.fingerprint(ids, folds)
            log.info(f"Saved the folds in {self.path} (fingerprint {name})")
