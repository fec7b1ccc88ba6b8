"""From the files of one imported table to checked predictions by id."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from oof.arrays import Array
from oof.data.names import encode, locate, pick
from oof.data.sheet import Sheet
from oof.errors import OutfoldError, some
from oof.folds.registry import folds_of
from oof.models.imported.columns import Match, match_columns
from oof.models.imported.rows import (
    by_fold,
    find_id_column,
    ids_in_order,
    in_fold_order,
    read_sheets,
    stated_folds,
)
from oof.models.imported.scales import read_values
from oof.models.imported.settings import ImportedSettings, Scale
from oof.tables import Predictions, Table
from oof.tables.sanity import at_chance, refuse_truth, refuse_wrong_order, unfilled
from oof.targets import Truth

CHECKED_ROWS = 5000
log = logging.getLogger("outfold")


@dataclass
class TableReader:
    settings: ImportedSettings
    truth: Truth  # in the order of the labels file
    id_column: str
    test_ids: Sequence[str] | None = None  # in the order of the sample
    registry: Array | None = None  # the saved folds, per row of the truth
    scale: Scale | None = None  # of the out-of-fold values, once they are read

    def read(self) -> Table:
        stated = self.settings.labels
        if unknown := [label for label in stated if label not in self.truth.labels]:
            raise OutfoldError(f"`labels` names {some(unknown)}, which no row has; correct it")
        labels, oof = stated or self.truth.labels, None
        if self.settings.oof:
            labels, oof = self._oof(labels)
        return Table(labels, oof, self.test(labels) if self.settings.test else None)

    def test(self, labels: tuple[str, ...], sheets: list[Sheet] | None = None) -> Predictions:
        """Files or folds that predict the same id are averaged."""
        settings = self.settings
        sheets = sheets or read_sheets(settings, self.id_column, test=True)
        if len(labels) == 1:
            sheets = [part for sheet in sheets for part in by_fold(sheet, len(self.test_ids or ()))]
        source = ", ".join(dict.fromkeys(str(sheet.path) for sheet in sheets))
        ids, values = [], []
        for sheet in sheets:
            column = find_id_column(sheet, settings.id, self.id_column, self.test_ids)
            given = settings.test_columns
            if not given and _has_columns(sheet, settings.columns, labels):
                given = settings.columns
            match = self._match(sheet, labels, column, given, test=True)
            if match.labels != labels:
                missing = some(label for label in labels if label not in match.labels)
                raise OutfoldError(f"{sheet.path}: no column for {missing}; set `test_columns`")
            values.append(
                self._values(sheet, match, settings.test_values or settings.values, "test_")
            )
            ids += (
                sheet.ids(column)
                if column
                else ids_in_order([sheet], settings, self.test_ids, "test_")
            )
        if len(sheets) == 1:
            return Predictions(source, ids, values[0])
        codes, distinct = encode(ids), list(dict.fromkeys(ids))
        counts, total = np.bincount(codes), np.zeros((len(distinct), len(labels)))
        if np.ptp(counts):
            short = some(pick(distinct, counts < counts.max()))
            raise OutfoldError(f"{source}: only some of the files have {short}; save them again")
        np.add.at(total, codes, np.vstack(values))
        return Predictions(source, distinct, (total / counts[0]).astype(np.float32))

    def _oof(self, labels: tuple[str, ...]) -> tuple[tuple[str, ...], Predictions]:
        settings = self.settings
        sheets = read_sheets(settings, self.id_column, test=False)
        source = str(sheets[0].path if len(sheets) == 1 else settings.oof[0])
        id_columns = [
            find_id_column(sheet, settings.id, self.id_column, self.truth.ids) for sheet in sheets
        ]
        matches = [
            self._match(sheet, labels, column, settings.columns, test=False)
            for sheet, column in zip(sheets, id_columns, strict=True)
        ]
        labels = matches[0].labels
        if any(match.labels != labels for match in matches):
            raise OutfoldError(f"{source}: the files cover different labels; set `labels`")
        parts = [
            self._values(*part, settings.values, "") for part in zip(sheets, matches, strict=True)
        ]
        values = np.vstack(parts) if parts[1:] else parts[0]
        if all(id_columns):
            ids = list(chain.from_iterable(map(Sheet.ids, sheets, filter(None, id_columns))))
            folds = stated_folds(sheets)
        else:
            ids, folds = self._by_order(sheets)
        if len(sheets) > 1 and (twice := [i for i, count in Counter(ids).items() if count > 1]):
            raise OutfoldError(f"{source}: {some(twice)} in several files; list one model's folds")

        if settings.folds:
            folds = folds_of(settings.folds, ids, self.id_column)
        rows, at = self._labelled(Predictions(source, ids, values, folds))
        self._check(rows, at, labels, matches[0].numbered and not settings.labels)
        return labels, rows

    def _labelled(self, rows: Predictions) -> tuple[Predictions, Array]:
        """The rows that have a label, and where each stands in the truth."""
        at = locate(rows.ids, self.truth.ids)
        known = at >= 0
        if not known.any():
            raise OutfoldError(
                f"{rows.source}: none of its ids, such as {some(rows.ids[:2])}, is labelled, as "
                f"{some(self.truth.ids[:2])} are; remove the table, or set its `id` key"
            )
        if not known.all():
            log.warning(f"{rows.source}: {(~known).sum():,} rows have no label, and are left out")
        blank = np.zeros((1, rows.values.shape[1]), np.float32)
        blank = self.truth.target.activate(blank) if self.scale == "logits" else blank
        if (empty := unfilled(rows.values, self.truth.y, at, blank) & known).any():
            log.warning(f"{rows.source}: {empty.sum():,} rows are all zero, and are left out")
        known &= ~empty
        if known.all():
            return rows, at
        if not known.any():
            raise OutfoldError(f"{rows.source}: it holds only zeros; save the predictions again")
        folds = None if rows.folds is None else rows.folds[known]
        return Predictions(rows.source, pick(rows.ids, known), rows.values[known], folds), at[known]

    def _check(
        self, rows: Predictions, at: Array, labels: tuple[str, ...], by_position: bool
    ) -> None:
        sample = slice(None, None, -(-len(at) // CHECKED_ROWS))
        values, y = (
            rows.values[sample],
            self.truth.y[at[sample]][:, locate(labels, self.truth.labels)],
        )
        refuse_truth(rows.source, values, y, labels)
        if by_position:
            refuse_wrong_order(rows.source, values, y, labels)
        if at_chance(values, y):
            log.warning(f"{rows.source}: scores at chance; its rows are probably misaligned")
        if len(labels) < len(self.truth.labels):
            log.info(f"{rows.source}: covers {len(labels)} of {len(self.truth.labels)} labels")

    def _by_order(self, sheets: list[Sheet]) -> tuple[list[str], Array | None]:
        settings = self.settings
        ids = ids_in_order(sheets, settings, self.truth.ids, "")
        if settings.order == "train":
            return ids, stated_folds(sheets) if len(sheets) == 1 else None
        folds = folds_of(settings.folds, ids, self.id_column) if settings.folds else self.registry
        return in_fold_order(sheets, ids, folds)

    def _match(
        self,
        sheet: Sheet,
        labels: Sequence[str],
        id_column: str | None,
        given: Sequence[str],
        test: bool,
    ) -> Match:
        whole = test or not self.truth.target.probabilistic or self.settings.values is not None
        key = "test_columns" if test else "columns"
        return match_columns(sheet, labels, self.truth.classes, id_column, given, key, whole)

    def _values(self, sheet: Sheet, match: Match, stated: Scale | None, role: str) -> Array:
        values, scale = read_values(
            sheet,
            match.columns,
            len(match.labels),
            self.truth.target,
            stated,
            self.scale,
            f"{role}values",
        )
        self.scale = self.scale or scale
        return values


def _has_columns(sheet: Sheet, given: Sequence[str], labels: Sequence[str]) -> bool:
    return all(sheet.lookup(name.replace("{label}", labels[0])) for name in given)
