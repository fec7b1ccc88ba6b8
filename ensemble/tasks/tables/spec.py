"""From a table task's predictions to its submission, as a run and an export both need it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from ensemble.decisions.fitted import Decision
from ensemble.export.model import ExportSpec
from ensemble.submissions.probabilities import probability_frame
from ensemble.submissions.sample import Sample
from ensemble.tasks.tables import TABLE_TASKS
from ensemble.tasks.tables.formats import submission_frame
from oof.arrays import Array
from oof.data.metadata import Feature
from oof.data.names import locate
from oof.models.imported.settings import Scale
from oof.targets import TARGETS, Truth


class TableSource(BaseModel):
    """A base table: of a model in the export, or of predictions that the user brings."""

    name: str
    labels: tuple[str, ...]
    weight: float | None = None  # given by the user, for a table with no OOF values
    layout: dict[str, Any] = {}
    scale: Scale | None = None


class TableSpec(ExportSpec):
    labels: tuple[str, ...]
    classes: tuple[str, ...]
    separator: str | None
    sources: list[TableSource]
    features: list[Feature]
    chosen: str
    alone: bool  # a base table that was asked for by name is submitted as it is
    decision: Decision
    decided: bool

    @property
    def truth(self) -> Truth:
        return Truth([], self.labels, np.empty(0), TARGETS[self.task], self.classes)

    @property
    def weighted(self) -> list[TableSource]:
        return [source for source in self.sources if source.weight and not self.alone]

    def mix(self, p: Array, tables: Mapping[str, Array]) -> Array:
        mixed = p.copy()
        for source in self.weighted:
            columns = locate(source.labels, self.labels)
            mixed[:, columns] += (source.weight or 0) * (tables[source.name] - p[:, columns])
        return self.truth.target.normalise(mixed)

    def frame(self, ids: list[str], p: Array, probabilities: bool) -> pl.DataFrame:
        if self.truth.target.probabilistic:
            p = np.clip(p, 0, 1)
        if probabilities:
            return probability_frame(self.id, ids, self.labels, p)
        sample, task = Sample(self.header, self.id, ids), TABLE_TASKS[self.task]
        return submission_frame(
            sample, p, self.decision, self.decided, task, self.truth, self.separator
        )
