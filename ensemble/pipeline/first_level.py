"""A job's base tables: imported or trained, on the rows and folds that they share."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ensemble.pipeline.sharing import NO_FOLD, NO_ROW, Shared, share
from oof.arrays import Array
from oof.data.names import locate, pick
from oof.models import networks
from oof.models.imported import Reader
from oof.store import Stage
from oof.tables import Rows, Table, merging, read_table, write_table

if TYPE_CHECKING:
    from ensemble.pipeline.table_job import TableJob


@dataclass
class FirstLevel:
    job: "TableJob"

    @cached_property
    def readers(self) -> dict[str, Reader]:
        job, saved = self.job, self.job.saved_folds
        listed_folds = None if saved is None else saved[job.sorted_rows]
        return {
            name: Reader(settings, job.listed, job.labels.id, job.test_ids or None, listed_folds)
            for name, settings in job.recipe.imported.items()
        }

    @cached_property
    def imported(self) -> dict[str, Table]:
        with self.job.workers.local() as pool:
            return dict(zip(self.readers, pool.map(self._read, self.readers.values()), strict=True))

    def _read(self, reader: Reader) -> Table:
        """With its OOF rows in the order of the truth, which spares each later look-up."""
        table, job = reader.read(), self.job
        if not (rows := table.oof):
            return table
        at = job.sorted_rows[locate(rows.ids, job.listed.ids)]
        order = np.argsort(at)
        folds = None if rows.folds is None else rows.folds[order]
        ids = job.truth.ids if len(at) == len(job.truth.ids) else pick(job.truth.ids, at[order])
        return replace(table, oof=Rows(rows.source, ids, rows.values[order], folds))

    @cached_property
    def stated_folds(self) -> dict[str, Array]:
        stated = {}
        for name, table in self.imported.items():
            if rows := table.oof:
                at = locate(self.job.truth.ids, rows.ids)
                stated[name] = np.where(
                    at < 0, NO_ROW, NO_FOLD if rows.folds is None else rows.folds[at]
                )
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

    @property
    def trained(self) -> dict[str, dict[int, Stage]]:
        return {name: plan.folds for name, plan in self.plans.items()}

    @cached_property
    def shared(self) -> Shared:
        return share(self.job, self.trained, self.stated_folds, self.adoptable)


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
