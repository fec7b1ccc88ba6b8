"""The rows and folds that a job's base tables share."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from oof.arrays import Array
from oof.folds.registry import renumber, split_groups
from oof.models.base import NO_FOLD, NO_ROW, ImportedModel, Model, Plan
from oof.tables import Status, merging
from oof.targets import Truth

log = logging.getLogger("outfold")


@dataclass(frozen=True)
class Shared:
    rows: Array  # their positions among the job's scored rows
    truth: Truth
    folds: Array
    groups: Array | None
    status: dict[str, Status]  # of each table with OOF values; those to be stacked come first
    foreign: int = 0  # how many at the end are kept out of the stackers
    registered: Array | None = None  # the registry's number of each fold, unless split anew

    @property
    def numbered_folds(self) -> Array:
        """Each row's fold as the fold file numbers it, unless the rows were split anew."""
        return self.folds if self.registered is None else self.registered[self.folds]

    @property
    def fold_names(self) -> list[str]:
        if self.registered is None:
            return [f"part {number + 1}" for number in range(self.folds.max() + 1)]
        return [f"fold {number}" for number in self.registered]

    @property
    def all_foreign(self) -> bool:
        return self.foreign == len(self.status)

    def within(self, plan: Plan) -> Array:
        """Where each of these rows stands in a model's OOF predictions."""
        return (np.cumsum(plan.folds != NO_ROW) - 1)[self.rows]


def covered_by_all(models: Mapping[str, Model], plans: Mapping[str, Plan]) -> Array:
    """For each scored row, whether every model with OOF predictions has one."""
    covered = {name: plan.folds != NO_ROW for name, plan in plans.items() if plan.oof}
    partial = [name for name in covered if getattr(models[name], "partial", True)]
    return merging.shared_rows(covered, partial)


def share(
    models: Mapping[str, Model],
    plans: Mapping[str, Plan],
    truth: Truth,
    groups: Array | None,
    rows: Array,
    folds: Array | None,
    split_anew: Callable[[], Array],
) -> Shared:
    """`folds` are those of the shared `rows`, if they have any."""
    groups = None if groups is None else renumber(groups[rows])
    status: dict[str, Status] = {}
    for name, plan in plans.items():
        if plan.oof:
            known = None if NO_FOLD in plan.folds[rows] else plan.folds[rows]
            status[name] = merging.status(known, folds) if not plan.fits else "verified"
            if known is not None and (cut := split_groups(known, groups)):
                log.warning(f"{name}: its folds split {cut}, so its score is too good")
    numbers = None
    if folds is not None and np.ptp(folds):
        numbers = np.unique(folds)
    else:
        folds = split_anew()
        log.info(f"Splitting these rows into {folds.max() + 1} folds for the second level")

    stacked = {n for n, model in models.items() if isinstance(model, ImportedModel) and model.stack}
    apart = [name for name in status if status[name] == "foreign" and name not in stacked]
    status = {name: status[name] for name in sorted(status, key=apart.__contains__)}
    at = np.flatnonzero(rows)
    return Shared(at, truth.take(at), renumber(folds), groups, status, len(apart), numbers)
