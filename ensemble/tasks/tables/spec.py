"""From a table task's predictions to its submission, as a run and an export both need it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from ensemble.decisions.fitted import Decision
from ensemble.export.model import ExportSpec
from ensemble.submissions.probabilities import probability_frame
from ensemble.submissions.sample import Sample
from ensemble.tasks.tables import TABLE_TASKS
from ensemble.tasks.tables.formats import Form
from ensemble.tasks.tables.writing import submission_columns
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
    features: list[Feature]  # the stackers'
    model_features: Sequence[Feature] = ()  # the base models', to check new rows against
    chosen: str
    alone: bool  # a base table that was asked for by name is submitted as it is
    decision: Decision
    decided: bool
    form: Form | None = None  # where there is no sample, the header settles it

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

    def images_of(self, rows: Sequence[str]) -> list[str]:
        """The images behind a sample's ids, which differ from them only in long form."""
        if self.form and self.form.long:
            return list(dict.fromkeys(self.form.long.images(rows)))
        return list(rows)

    def frame(
        self, ids: list[str], p: Array, probabilities: bool, rows: Sequence[str] = ()
    ) -> pl.DataFrame:
        """In long form, `rows` are the sample's ids, and set the order."""
        truth = self.truth
        if truth.target.probabilistic:
            p = np.clip(p, 0, 1)
        if probabilities:
            values = p if self.decided else self.decision.adjust(p)
            return probability_frame(self.id, ids, self.labels, values)
        sample = Sample(self.header, self.id, ids)
        form = self.form or self._form_of_header(sample)
        task, separator = TABLE_TASKS[self.task], self.separator or " "
        columns = submission_columns(form, p, self.decision, self.decided, task, truth, separator)
        names = list(form.positions) or sample.columns
        if long := form.long:
            by_name = dict(zip(names, columns, strict=True))
            values, ids = np.column_stack([by_name[n] for n in long.names]).ravel(), long.rows(ids)
            if rows and not long.strays(rows):
                values, ids = values[locate(rows, ids)], list(rows)
            names, columns = sample.columns, [values]
        by_name = {self.id: ids, **dict(zip(names, columns, strict=True))}
        return pl.DataFrame({column: by_name[column] for column in self.header})

    def _form_of_header(self, sample: Sample) -> Form:
        """A lone column of decisions is the labels file's own, and is spelt as that is."""
        if self.decided and len(sample.columns) == 1 and self.truth.target.probabilistic:
            return Form(kind="cell")
        return Form.of(sample, self.truth)
