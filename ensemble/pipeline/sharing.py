"""The rows and folds that a job's base tables share."""

import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np

from ensemble.pipeline.job_data import JobData
from oof.arrays import Array
from oof.folds.registry import renumber, split_groups
from oof.tables import Status, merging
from oof.targets import Truth

NO_ROW, NO_FOLD = -1, -2
log = logging.getLogger("outfold")


@dataclass(frozen=True)
class Shared:
    truth: Truth
    folds: Array
    groups: Array | None
    status: dict[str, Status]  # of each table with OOF values; those to be stacked come first
    foreign: int = 0  # how many at the end are kept out of the stackers
    registered: Array | None = None  # the registry's number of each fold, unless split anew

    @property
    def fold_names(self) -> list[str]:
        if self.registered is None:
            return [f"part {number + 1}" for number in range(self.folds.max() + 1)]
        return [f"fold {number}" for number in self.registered]


def share(
    job: JobData,
    trained: Mapping[str, Collection[int]],
    stated: Mapping[str, Array],
    adoptable: Callable[[Array], Array | None] = lambda rows: None,
) -> Shared:
    """`trained` holds the folds that each of our models trains. `stated` holds, for each
    imported table, the fold that it gives each row of the truth, or NO_ROW or NO_FOLD."""
    base = job.recipe.base
    covered = {name: np.isin(job.folds, list(folds)) for name, folds in trained.items()}
    covered |= {name: folds != NO_ROW for name, folds in stated.items()}
    rows = merging.shared_rows(covered, [*trained, *(n for n in stated if base[n].partial)])
    groups = None if job.groups is None else renumber(job.groups[rows])

    # Folds of some rows only are not saved, since fuller tables may bring their own.
    registered = trained or rows.all() or job.saved_folds is not None
    folds = job.folds[rows] if registered else adoptable(rows)
    status: dict[str, Status] = dict.fromkeys(trained, "verified")
    for name, own in stated.items():
        known = None if NO_FOLD in own[rows] else own[rows]
        status[name] = merging.status(known, folds)
        if known is not None and (cut := split_groups(known, groups)):
            log.warning(f"{name}: its folds split {cut}, so its score is too good")
    numbers = None
    if folds is not None and np.ptp(folds):
        numbers = np.unique(folds)
    else:
        folds = job.split(job.strata[rows], groups)
        log.info(f"Splitting these rows into {folds.max() + 1} folds for the second level")

    apart = [name for name in status if status[name] == "foreign" and not base[name].stack]
    order = [name for name in base if name in status and name not in apart] + apart
    status = {name: status[name] for name in order}
    return Shared(job.truth.take(rows), renumber(folds), groups, status, len(apart), numbers)
