"""An exported model of a task with a row of numbers per image."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from ensemble.export.base_models import made_in_scratch
from ensemble.export.model import ExportedModel, Paths, images_by_id
from ensemble.stacking.inputs import gather
from ensemble.stacking.stack import Stack
from ensemble.tasks.tables.spec import TableSource, TableSpec
from oof.data.frames import index_of, sheet_of
from oof.data.metadata import feature_matrix
from oof.data.names import natural_order
from oof.models.imported import ImportedTable
from oof.models.imported.reader import TableReader
from oof.models.imported.rows import find_id_column
from oof.tables import Predictions
from oof.tables.storage import read_vectors
from oof.threads import threads


class TableExport(ExportedModel[TableSpec]):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, TableSpec)
        self.stack = Stack.load(folder / "stack", self.spec.truth.target, self.spec.chosen)

    def predict(
        self,
        images: Paths = (),
        tables: Mapping[str, Any] | None = None,
        metadata: Paths = (),
        ids: Sequence[str] | None = None,
        probabilities: bool = False,
    ) -> pl.DataFrame:
        spec, tables, files = self.spec, tables or {}, images_by_id(images)
        outside = [source for source in spec.sources if source.name not in self.base.names]
        self._check_given([source.name for source in outside], tables, "tables", "FILE")
        about = self._metadata(metadata)
        ids = list(ids or (about.ids_with(list(files)) if files else ()))
        brought = {source.name: self._read(source, tables[source.name], ids) for source in outside}
        if not ids:
            ids = natural_order(next(iter(brought.values())).ids) if brought else about.listed_ids()
        values = {name: rows.at(ids) for name, rows in brought.items()}
        extra = feature_matrix(spec.features, about, ids)
        if self.base.names:
            stages = self.base.table_stages(self._samples(ids, files, about))
            with made_in_scratch(stages) as folders:
                values |= {name: read_vectors(folder) for name, folder in folders.items()}

        stacked = {s.name: (s.labels, values[s.name]) for s in spec.sources if not s.weight}
        inputs = gather(
            stacked, spec.labels, spec.truth.target, extra, len(stacked) - self.stack.own
        )
        if spec.chosen in stacked:
            p = inputs.values[list(stacked).index(spec.chosen)]
        else:
            with threads() as pool:
                p = self.stack.predict_one(spec.chosen, inputs, pool.map)
        return spec.frame(ids, spec.mix(p, values), probabilities)

    def _read(self, source: TableSource, table: Any, ids: list[str]) -> Predictions:
        """From files, or from a data frame with the ids as a column or as its index."""
        is_file = isinstance(table[0] if isinstance(table, list) else table, str | PathLike)
        files = {"test": table if is_file else source.name, "weight": 0.5}
        settings = ImportedTable.model_validate(source.layout | files)
        reader = TableReader(
            settings, self.spec.truth, self.spec.id, ids or None, scale=source.scale
        )
        if is_file:
            return reader.test(source.labels)
        sheet, own = sheet_of(source.name, table), index_of(table) or ids
        named = find_id_column(sheet, settings.id, self.spec.id, ids or None)
        if not named and len(own) == len(sheet):
            column = pl.Series(settings.id or self.spec.id, own)
            sheet = replace(sheet, frame=sheet.frame.with_columns(column))
        return reader.test(source.labels, [sheet])
