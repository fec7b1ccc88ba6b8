"""A recipe's base tables, put to the checks in `oof.tables`."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ensemble.pipeline.job_data import JobData
from ensemble.tasks.tables.recipe import TableRecipe
from oof.arrays import Array
from oof.errors import OutfoldError
from oof.store import Stage, Store
from oof.tables.in_sample import refuse_in_sample
from oof.tables.reference import OofReference
from oof.tables.storage import VALUES
from oof.tables.summary import Tables, sample_of
from oof.targets import Truth


@dataclass(frozen=True)
class TableChecks:
    """The tables' stages must be finished. Only a sample of their rows is read."""

    recipe: TableRecipe
    data: JobData
    store: Store

    def check_oof(self) -> None:
        refuse_in_sample(*self._oof, trusted=[*self._exempt("check_oof"), *self.recipe.trained])

    def check_test(self) -> None:
        self.check_oof()
        plans = self.data.plans.items()
        tables = {name: (plan.labels, self._mapped(plan.test)) for name, plan in plans}
        trusted, trained = self._exempt("check_test"), self.recipe.trained
        doubts = [plan.reading.get("doubt") for name, plan in plans if name not in trusted]
        if doubts and all(doubts):  # so no table is left to hold the others to
            raise OutfoldError(doubts[0])
        named = [name for name, plan in plans if plan.reading.get("named_columns", True)]
        OofReference.of(*self._oof).check(tables, trusted=trusted, trained=trained, named=named)

    def save_reference(self, folder: Path) -> None:
        """For an export, which holds new tables to it."""
        self.check_oof()
        OofReference.of(*self._oof).save(folder)

    @cached_property
    def _oof(self) -> tuple[Tables, Truth]:
        shared, tables = self.data.shared, {}
        rows = sample_of(*shared.truth.y.shape)
        for name in shared.status:
            plan = self.data.plans[name]
            tables[name] = plan.labels, self._mapped(plan.oof)[shared.within(plan)[rows]]
        return tables, shared.truth.take(rows)

    def _exempt(self, key: str) -> list[str]:
        return [name for name, table in self.recipe.imported.items() if not getattr(table, key)]

    def _mapped(self, stage: Stage | None) -> Array:
        assert stage is not None
        return np.load(self.store.folder(stage) / VALUES, mmap_mode="r")
