"""A table made elsewhere, as a base model."""

from pathlib import Path

import numpy as np

from oof.arrays import Array
from oof.data.names import locate, natural_order
from oof.folds.splits import TRAIN_ONLY
from oof.models.base import NO_FOLD, NO_ROW, ImportContext, Plan
from oof.models.imported.reader import TableReader
from oof.models.imported.settings import ImportedSettings
from oof.store import Stage
from oof.tables.storage import VectorStorage

VERSION = 1
LAYOUT_KEYS = {"id", "columns", "test_columns", "values", "test_values", "order", "test_array"}


class ImportedTable(ImportedSettings):
    def plan(self, name: str, context: ImportContext) -> Plan:
        listed, truth, saved = context.listed, context.truth, context.saved_folds
        if saved is not None:
            saved = np.r_[saved, NO_ROW][locate(listed.ids, truth.ids)]
        reader = TableReader(self, listed, context.id_column, context.test_ids or None, saved)
        table = reader.read()

        folds, oof, test, test_ids = np.full(len(truth.ids), NO_ROW), None, None, context.test_ids
        if table.oof:
            at = locate(truth.ids, table.oof.ids)
            stated = NO_FOLD if table.oof.folds is None else table.oof.folds[at]
            at = np.where(stated == TRAIN_ONLY, -1, at)  # its model trained on such a row
            folds = np.where(at < 0, NO_ROW, stated)
            oof = _stage("oof", f"{name} OOF", table.oof.values[at[at >= 0]])
        if table.test:
            test_ids = test_ids or natural_order(table.test.ids)
            test = _stage("test", f"{name} test", table.test.at(test_ids))

        layout = self.model_dump(include=LAYOUT_KEYS, exclude_defaults=True)
        if self.test_ids:
            layout.pop("order", None)  # it told only of the OOF rows
        reading = {"layout": layout, "scale": reader.scale}
        return Plan(table.labels, folds, oof, test, test_ids, reading=reading)


def _stage(kind: str, name: str, values: Array) -> Stage:
    def make(out: Path) -> None:
        VectorStorage().write(out, values)

    return Stage(kind, name, VERSION, {"values": values}, make)
