"""An exported model of a task with a row of numbers per image."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from pydantic import BaseModel

from ensemble.decisions.fitted import Decision
from ensemble.export.model import Card, Model, Paths, fold_folder, images_by_id
from ensemble.stacking.inputs import gather
from ensemble.stacking.stack import Stack
from ensemble.submissions.formats import probability_frame, submission_frame
from ensemble.submissions.sample import Sample
from ensemble.tasks import TABLE_TASKS
from oof.arrays import Array
from oof.data.frames import index_of, sheet_of
from oof.data.metadata import Feature
from oof.data.names import locate, natural_order
from oof.models import networks
from oof.models.imported import ImportedSettings, Reader
from oof.models.imported.rows import find_id_column
from oof.models.imported.settings import Scale
from oof.tables import Rows
from oof.targets import TARGETS, Truth
from oof.threads import threads

LAYOUT_KEYS = {"id", "columns", "test_columns", "values", "test_values", "order", "test_array"}


class Source(BaseModel):
    """A base table: a network's folds, or predictions that the user brings."""

    name: str
    labels: tuple[str, ...]
    folds: list[int] = []
    weight: float | None = None  # given by the user, for a table with no OOF values
    layout: dict[str, Any] = {}
    scale: Scale | None = None

    @classmethod
    def imported(cls, name: str, labels: tuple[str, ...], reader: Reader) -> Self:
        layout = reader.settings.model_dump(include=LAYOUT_KEYS, exclude_defaults=True)
        if reader.settings.test_ids:
            layout.pop("order", None)  # it told only of the OOF rows
        weight = reader.settings.weight
        return cls(name=name, labels=labels, weight=weight, layout=layout, scale=reader.scale)


class TableCard(Card):
    labels: tuple[str, ...]
    classes: tuple[str, ...]
    separator: str | None
    sources: list[Source]
    features: list[Feature]
    chosen: str
    alone: bool  # a base table that was asked for by name is submitted as it is
    decision: Decision
    decided: bool

    @property
    def truth(self) -> Truth:
        return Truth([], self.labels, np.empty(0), TARGETS[self.task], self.classes)

    @property
    def weighted(self) -> list[Source]:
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


class TableModel(Model[TableCard]):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, TableCard)
        self.stack = Stack.load(folder / "stack", self.card.truth.target, self.card.chosen)

    def predict(
        self,
        images: Paths = (),
        tables: Mapping[str, Any] | None = None,
        metadata: Paths = (),
        ids: Sequence[str] | None = None,
        probabilities: bool = False,
    ) -> pl.DataFrame:
        card, tables, files = self.card, tables or {}, images_by_id(images)
        wanted = [source.name for source in card.sources if not source.folds]
        self._check_given(wanted, tables, "tables", "FILE")
        ids = list(ids or files)
        paths = self._images_for(ids, files) if len(wanted) < len(card.sources) else []
        brought = {s.name: self._read(s, tables[s.name], ids) for s in card.sources if not s.folds}
        ids = ids or natural_order(next(iter(brought.values())).ids)
        values = {name: rows.at(ids) for name, rows in brought.items()}
        extra = self._features(card.features, metadata, ids)

        for position, source in enumerate(card.sources):
            if source.folds:
                folders = [fold_folder(self.folder, position, fold) for fold in source.folds]
                values[source.name] = networks.predict(folders, paths)

        stacked = {s.name: (s.labels, values[s.name]) for s in card.sources if not s.weight}
        inputs = gather(
            stacked, card.labels, card.truth.target, extra, len(stacked) - self.stack.own
        )
        if card.chosen in stacked:
            p = inputs.values[list(stacked).index(card.chosen)]
        else:
            with threads() as pool:
                p = self.stack.predict_one(card.chosen, inputs, pool.map)
        return card.frame(ids, card.mix(p, values), probabilities)

    def _read(self, source: Source, table: Any, ids: list[str]) -> Rows:
        """From files, or from a data frame with the ids as a column or as its index."""
        is_file = isinstance(table[0] if isinstance(table, list) else table, str | PathLike)
        files = {"test": table if is_file else source.name, "weight": 0.5}
        settings = ImportedSettings.model_validate(source.layout | files)
        reader = Reader(settings, self.card.truth, self.card.id, ids or None, scale=source.scale)
        if is_file:
            return reader.test(source.labels)
        sheet, own = sheet_of(source.name, table), index_of(table) or ids
        named = find_id_column(sheet, settings.id, self.card.id, ids or None)
        if not named and len(own) == len(sheet):
            column = pl.Series(settings.id or self.card.id, own)
            sheet = replace(sheet, frame=sheet.frame.with_columns(column))
        return reader.test(source.labels, [sheet])
