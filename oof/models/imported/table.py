"""A table made elsewhere, as a base model."""

import logging
from pathlib import Path

import numpy as np

from oof.arrays import Array
from oof.data.files import expand
from oof.data.names import locate, natural_order
from oof.errors import OutfoldError
from oof.folds.splits import TRAIN_ONLY
from oof.models.base import NO_FOLD, NO_ROW, ImportContext, Plan
from oof.models.imported.outline import Outline
from oof.models.imported.reader import TableReader
from oof.models.imported.settings import ImportedSettings
from oof.store import Stage, digest
from oof.tables.storage import VectorStorage

VERSION = 1
READING_VERSION = 5  # raise it when the same files would be read otherwise, or refused
OUTLINES = "outlines"  # their folder in the work folder
TITLES = {"oof": "OOF", "test": "test"}
# The keys that an export needs to read new test files as these were read.
LAYOUT_KEYS = {"id", "labels", "columns", "test_columns", "order", "test_array", "check_test"}
log = logging.getLogger("outfold")


class ImportedTable(ImportedSettings):
    def plan(self, name: str, context: ImportContext) -> Plan:
        store = context.store
        note = store.root / OUTLINES / f"{self._reading_key(context)}.npz"
        waiting: dict[str, Array] = {}  # values that were read and are not yet in their stage
        outline = Outline.load(note)
        if outline is None:
            outline, waiting = self._read(context)
            if store.exists():
                outline.save(note)
        for level, remark in outline.remarks:
            log.log(level, remark)

        def stage(side: str) -> Stage:
            def make(out: Path) -> None:
                if side not in waiting:
                    again, values = self._read(context)
                    if again.digests != outline.digests:
                        raise OutfoldError(f"the files of {name!r} have just changed; run again")
                    waiting[side] = values[side]
                VectorStorage().write(out, waiting.pop(side))
                if not note.exists():
                    outline.save(note)

            title, inputs = f"{name} {TITLES[side]}", {"values": outline.digests[side]}
            made = Stage(side, title, VERSION, inputs, make)
            if store.folder(made).exists():
                waiting.pop(side, None)
            return made

        oof, test = (stage(side) if side in outline.digests else None for side in TITLES)
        test_ids = context.test_ids or outline.test_ids
        return Plan(outline.labels, outline.folds, oof, test, test_ids, reading=outline.reading)

    def _read(self, context: ImportContext) -> tuple[Outline, dict[str, Array]]:
        listed, truth, saved = context.listed, context.truth, context.saved_folds
        if saved is not None and self.order == "fold":
            saved = np.r_[saved, NO_ROW][locate(listed.ids, truth.ids)]
        reader = TableReader(
            self, listed, context.id_column, context.test_ids or None, context.sample_ids, saved
        )
        table = reader.read()

        folds, values, own_ids = np.full(len(truth.ids), NO_ROW), {}, []
        if table.oof:
            at = locate(truth.ids, table.oof.ids)
            stated = NO_FOLD if table.oof.folds is None else table.oof.folds[at]
            at = np.where(stated == TRAIN_ONLY, -1, at)  # its model trained on such a row
            folds = np.where(at < 0, NO_ROW, stated)
            values["oof"] = table.oof.values[at[at >= 0]]
        if table.test:
            own_ids = [] if context.test_ids else natural_order(table.test.ids)
            values["test"] = table.test.at(context.test_ids or own_ids)

        layout = self.model_dump(include=LAYOUT_KEYS, exclude_defaults=True)
        if self.test_ids:
            layout.pop("order", None)  # it told only of the OOF rows
        if scale := reader.test_scale or self.test_values or reader.scale:
            layout["test_values"] = scale  # so that no batch is guessed at again
        outline = Outline(
            labels=table.labels,
            folds=folds,
            digests={side: digest(each) for side, each in values.items()},
            test_ids=own_ids,
            reading={
                "layout": layout,
                "named_columns": reader.named_columns,
                "doubt": reader.doubt,
            },
            remarks=reader.remarks,
        )
        return outline, values

    def _reading_key(self, context: ImportContext) -> str:
        """Of all that `_read` depends on. A file has changed if the file system says so."""
        stats = (file.stat() for file in expand(self.paths()))
        stamps = [(s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in stats]
        folds = context.saved_folds if self.order == "fold" else None
        settings = self.model_dump(mode="json", warnings=False)
        return digest([READING_VERSION, stamps, settings, folds, context.key])
