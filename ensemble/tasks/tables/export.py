"""An exported model of a task with a row of numbers per image."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from ensemble.export.base_models import made_in_scratch
from ensemble.export.model import ExportedModel, Paths, images_by_id
from ensemble.tasks.tables.second_level import Predictor
from ensemble.tasks.tables.spec import TableSource, TableSpec
from oof.data.frames import index_of, sheet_of
from oof.data.metadata import check_features, feature_matrix
from oof.data.names import encode, natural_order
from oof.errors import OutfoldError
from oof.models.imported import ImportedTable
from oof.models.imported.reader import TableReader
from oof.models.imported.rows import find_id_column, with_ids
from oof.tables import Predictions
from oof.tables.reference import OofReference
from oof.tables.storage import read_vectors
from oof.threads import threads

REMEDY = "pass --no-check-test (check_test=False in Python)"


class TableExport(ExportedModel[TableSpec]):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, TableSpec)
        spec = self.spec
        stacked = [source.name for source in spec.sources if not source.weight]
        self.predictor = Predictor.load(folder / "stack", spec.truth, stacked, spec.chosen)
        self.reference = OofReference.load(folder)

    @property
    def needed_tables(self) -> list[str]:
        """The tables that `predict` must be given."""
        needed = [*self.predictor.needed_tables, *(source.name for source in self.spec.weighted)]
        return [name for name in needed if name not in self.base.names]

    def predict(
        self,
        images: Paths = (),
        tables: Mapping[str, Any] | None = None,
        metadata: Paths = (),
        ids: Sequence[str] | None = None,
        probabilities: bool = False,
        check_test: bool = True,
    ) -> pl.DataFrame:
        spec, tables, files = self.spec, tables or {}, images_by_id(images)
        self._check_given(self.needed_tables, tables, "tables", "FILE")
        about = self._metadata(metadata)
        rows = [] if ids is None else list(map(str, ids))
        ordered = spec.images_of(rows) or None
        ids = ordered or list(about.ids_with(list(files)) if files else ())
        brought, named = {}, list(self.base.names)
        for source in spec.sources:
            if source.name in tables and source.name not in self.base.names:
                reader = self._reader(source, tables[source.name], ids, ordered, check_test)
                brought[source.name] = _read(reader, source, tables[source.name])
                named += [source.name] * reader.named_columns
        if not ids:
            ids = natural_order(next(iter(brought.values())).ids) if brought else about.listed_ids()
        values = {name: rows.at(ids) for name, rows in brought.items()}
        extra = feature_matrix(spec.features, about, ids) if self.predictor.needs_features else None
        if self.base.names:
            read = [each for each in spec.model_features if each.name in self.base.index.numeric]
            check_features(read, about, ids if check_test else ())
            stages = self.base.table_stages(self._samples(list(dict.fromkeys(ids)), files, about))
            with made_in_scratch(stages) as folders:  # a sample may repeat an id
                values |= {name: read_vectors(at)[encode(ids)] for name, at in folders.items()}

        labelled = {s.name: (s.labels, values[s.name]) for s in spec.sources if s.name in values}
        if check_test and self.reference:
            trusted = [s.name for s in spec.sources if not s.layout.get("check_test", True)]
            self.reference.check(labelled, REMEDY, trusted, self.base.names, named)
        inputs = self.predictor.gather(labelled, spec.labels, extra)
        with threads() as pool:
            p = self.predictor.predict(inputs, pool.map)
        return spec.frame(ids, spec.mix(p, values), probabilities, rows)

    def _reader(
        self,
        source: TableSource,
        table: Any,
        ids: list[str],
        ordered: list[str] | None,
        check: bool,
    ) -> TableReader:
        """Rows without ids follow `ordered`, the ids as the user gave them."""
        files = {"test": table if _is_file(table) else source.name, "weight": 0.5}
        unchecked = {} if check else {"check_test": False}
        settings = ImportedTable.model_validate(source.layout | files | unchecked)
        truth, id_column = self.spec.truth, self.spec.id
        return TableReader(settings, truth, id_column, ids or None, ordered, scale=source.scale)


def _read(reader: TableReader, source: TableSource, table: Any) -> Predictions:
    """From files, or from a data frame with the ids as a column or as its index."""
    if _is_file(table):
        return reader.test(source.labels)
    sheet, stated = sheet_of(source.name, table), reader.settings.id
    if not find_id_column(sheet, stated, reader.id_column, reader.test_ids):
        ids = index_of(table) or reader.sample_ids or ()
        if len(ids) != len(sheet):
            raise OutfoldError(
                f"{source.name}: {len(sheet):,} rows for {len(ids):,} ids; pass the rows' ids "
                "as `ids`, or a data frame that holds them"
            )
        sheet = with_ids(sheet, stated or reader.id_column, ids)
    return reader.test(source.labels, [sheet])


def _is_file(table: Any) -> bool:
    return isinstance(table[0] if isinstance(table, list) else table, str | PathLike)
