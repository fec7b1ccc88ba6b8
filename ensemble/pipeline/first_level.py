"""A job's base tables: imported or trained, on the rows and folds that they share."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from oof.arrays import Array
from oof.data.names import locate, pick
from oof.folds.registry import renumber, split_groups
from oof.folds.splitters import split
from oof.models import networks
from oof.models.imported import Reader
from oof.store import Stage
from oof.tables import Rows, Status, Table, merging, read_table, write_table
from oof.targets import Truth

if TYPE_CHECKING:
    from ensemble.pipeline.table_job import TableJob

log = logging.getLogger("outfold")


@dataclass(frozen=True)
class Shared:
    """The rows that every table covers."""

    truth: Truth
    folds: Array
    groups: Array | None
    status: dict[str, Status]  # of each table with OOF values; those to be stacked come first
    foreign: int  # how many at the end are kept out of the stackers


@dataclass
class FirstLevel:
    job: "TableJob"

    @cached_property
    def readers(self) -> dict[str, Reader]:
        job = self.job

        def listed_folds() -> Array | None:
            saved = job.saved_folds
            return None if saved is None else saved[locate(job.listed.ids, job.truth.ids)]

        return {
            name: Reader(settings, job.listed, job.labels.id, job.test_ids or None, listed_folds)
            for name, settings in job.recipe.imported.items()
        }

    @cached_property
    def imported(self) -> dict[str, Table]:
        return {name: reader.read() for name, reader in self.readers.items()}

    @cached_property
    def stated_folds(self) -> dict[str, Array]:
        """For each imported table with OOF values, the fold that it gives each row of the truth:
        -1 where it has no row, and -2 where it has one but names no fold."""
        stated = {}
        for name, table in self.imported.items():
            if rows := table.oof:
                at = locate(self.job.truth.ids, rows.ids)
                stated[name] = np.where(at < 0, -1, -2 if rows.folds is None else rows.folds[at])
        return stated

    def adoptable(self, rows: Array) -> Array | None:
        """The folds that the imported tables were made on, if the recipe allows them."""
        job, wanted = self.job, self.job.recipe.folds
        if "seed" in wanted.model_fields_set:
            return None
        k = wanted.k if "k" in wanted.model_fields_set or job.recipe.networks else None
        whole = [folds[rows] for folds in self.stated_folds.values() if folds[rows].min() >= 0]
        return merging.common_partition(whole, k, None if job.groups is None else job.groups[rows])

    @cached_property
    def plans(self) -> dict[str, networks.Plan]:
        own = self.job.recipe.networks
        return {name: networks.plan(name, own[name], self.job.problem) for name in own}

    @cached_property
    def stages(self) -> dict[str, Stage]:
        """For each network, the stage that joins its folds into a table."""
        stages = {}
        for name, plan in self.plans.items():
            ids, folds, test_ids = self.job.truth.ids, self.job.folds, self.job.test_ids
            inputs = {"ids": ids, "folds": folds, "test ids": test_ids, "labels": plan.labels}
            make = partial(_join_folds, plan, ids, folds, test_ids)
            stages[name] = Stage(
                "tables", f"{name} table", inputs, make, tuple(plan.folds.values())
            )
        return stages

    @cached_property
    def tables(self) -> Mapping[str, Table]:
        """Only once `stages` are made."""
        folders = {name: self.job.store.folder(stage) for name, stage in self.stages.items()}
        return self.imported | {n: read_table(folders[n], self.plans[n].labels) for n in folders}

    @cached_property
    def shared(self) -> Shared:
        job, imported = self.job, self.job.recipe.imported
        covered = {name: np.isin(job.folds, list(plan.folds)) for name, plan in self.plans.items()}
        covered |= {name: folds != -1 for name, folds in self.stated_folds.items()}
        allowed = [*self.plans, *(name for name in imported if imported[name].partial)]
        rows = merging.shared_rows(covered, allowed)
        groups = None if job.groups is None else renumber(job.groups[rows])

        # Folds of some rows only are not saved, since fuller tables may bring their own.
        registered = self.plans or rows.all() or job.saved_folds is not None
        folds = job.folds[rows] if registered else self.adoptable(rows)
        status: dict[str, Status] = dict.fromkeys(self.plans, "verified")
        for name, stated in self.stated_folds.items():
            own = stated[rows] if stated[rows].min() >= 0 else None
            status[name] = merging.status(own, np.arange(rows.sum()) if folds is None else folds)
            if own is not None and (cut := split_groups(own, groups)):
                log.warning(f"{name}: its folds split {cut}, so its score is too good")
        if folds is None or not np.ptp(folds):
            folds = split(job.strata[rows], job.recipe.folds.k, groups, job.recipe.folds.seed)
            log.info(f"Splitting these rows into {job.recipe.folds.k} folds for the second level")

        apart = [n for n in status if status[n] == "foreign" and not imported[n].stack]
        order = [name for name in job.recipe.base if name in status and name not in apart] + apart
        status = {name: status[name] for name in order}
        return Shared(job.truth.take(rows), renumber(folds), groups, status, len(apart))


def _join_folds(
    plan: networks.Plan, ids: list[str], folds: Array, test_ids: list[str], out: Path, *made: Path
) -> None:
    values = np.zeros((len(ids), len(plan.labels)), np.float32)
    for fold, folder in zip(plan.folds, made, strict=True):
        values[folds == fold] = np.load(folder / "oof.npy")
    rows = np.isin(folds, list(plan.folds))
    test = np.mean([np.load(folder / "test.npy") for folder in made], axis=0)
    oof = Rows("", pick(ids, rows), values[rows], folds[rows])
    write_table(Table(plan.labels, oof, Rows("", test_ids, test) if test_ids else None), out)
