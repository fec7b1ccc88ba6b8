"""From the files of one imported table to checked predictions by id."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from oof.arrays import Array
from oof.data.arrays import ArraySheet
from oof.data.names import locate, pick
from oof.data.sheet import Sheet
from oof.errors import OutfoldError, some
from oof.folds.registry import folds_of
from oof.models.imported.columns import Match, match_columns
from oof.models.imported.fold_parts import FOLD_MARK, fold_columns, fold_sheets, renamed
from oof.models.imported.rows import (
    find_id_column,
    ids_in_order,
    in_fold_order,
    open_files,
    stated_folds,
)
from oof.models.imported.scales import ENOUGH_CELLS, read_values
from oof.models.imported.settings import ImportedSettings, Scale
from oof.tables import Predictions, Table
from oof.tables.fold_average import fold_average
from oof.tables.sanity import (
    at_chance,
    refuse_oof_as_test,
    refuse_other_class,
    refuse_truth,
    refuse_wrong_order,
)
from oof.tables.summary import sample_of
from oof.tables.unfilled import unfilled
from oof.targets import Truth


@dataclass
class TableReader:
    settings: ImportedSettings
    truth: Truth  # in the order of the labels file
    id_column: str
    test_ids: Sequence[str] | None = None  # those that will be asked for
    sample_ids: Sequence[str] | None = None  # the same, if a file of the user's gave their order
    registry: Array | None = None  # the saved folds, per row of the truth
    scale: Scale | None = None  # of the OOF values, once they are read
    test_scale: Scale | None = None
    named_columns: bool = True  # whether the test files name each column after its label
    reordered: bool = False  # whether the OOF files name their columns in another order than ours
    doubt: str | None = None  # about the test columns' order; only other tables can settle it
    remarks: list[tuple[int, str]] = field(default_factory=list)  # each with its logging level

    def read(self) -> Table:
        stated = () if self._stated_classes else self.settings.labels
        known = set(self.truth.labels)
        if unknown := [label for label in stated if label not in known]:
            file = (self.settings.oof or self.settings.test)[0]
            raise OutfoldError(
                f"{file}: its `labels` names {some(unknown)}, which no row has; correct it"
            )
        labels, oof = stated or self.truth.labels, None
        if self.settings.oof:
            labels, oof = self._oof(labels)
        test = self.test(labels) if self.settings.test else None
        if oof and test and self.settings.check_test:
            refuse_oof_as_test(oof, test, self.test_ids or test.ids)
        return Table(labels, oof, test)

    def test(self, labels: tuple[str, ...], sheets: list[Sheet] | None = None) -> Predictions:
        """Files, columns or folds that predict the same id are averaged."""
        sheets = sheets or open_files(self.settings, self.id_column, test=True)
        source = ", ".join(dict.fromkeys(str(sheet.path) for sheet in sheets))
        parts = (part for sheet in sheets for part in self._test_parts(sheet, labels))
        return fold_average(source, parts, self.settings.check_test)

    def _test_parts(self, whole: Sheet, labels: tuple[str, ...]) -> Iterator[Predictions]:
        settings, classes = self.settings, self.truth.classes
        column = find_id_column(whole, settings.id, self.id_column, self.test_ids)
        given = settings.test_columns
        if not given and _has_columns(whole, settings.columns, labels):
            given = settings.columns
        as_given = bool(given) and isinstance(whole, ArraySheet)
        rows = len(self.test_ids or ())
        for sheet in [whole] if as_given else fold_sheets(whole, column, labels, classes, rows):
            ids = self._test_ids(sheet, column)
            for match in self._test_matches(sheet, labels, column, given):
                if match.labels != labels:
                    missing = some(label for label in labels if label not in match.labels)
                    raise OutfoldError(f"{sheet.path}: no column for {missing}; set `test_columns`")
                few = len(sheet) * len(match.columns) < ENOUGH_CELLS
                likely = self.test_scale or (self.scale if few else None)
                values, self.test_scale = self._values(
                    sheet, match, settings.test_values or settings.values, likely, "test_values"
                )
                counted = match.numbered or all(map(str.isdigit, match.columns))
                unnamed = (match.numbered or sheet.numbered) and not given
                if self.reordered and unnamed and len(match.columns) > 1:
                    self.doubt = (
                        f"{sheet.path}: its columns have no names, and those of the OOF file are "
                        f"not in the order {some(classes or labels, 4)}; list the order of these "
                        "in the table's `labels`"
                    )
                self.named_columns &= not counted and not given
                yield Predictions(str(sheet.path), ids, values)

    def _test_matches(
        self, sheet: Sheet, labels: tuple[str, ...], id_column: str | None, given: Sequence[str]
    ) -> list[Match]:
        """One for each fold that has columns of its own."""
        classes = self.truth.classes
        pair = len(given) == len(classes) and not all(map(FOLD_MARK.search, given))
        if len(labels) == 1 and len(given) > 1 and not pair:
            return [self._match(sheet, labels, id_column, [name], test=True) for name in given]
        if given or not (folds := fold_columns(sheet, id_column, labels, classes)):
            return [self._match(sheet, labels, id_column, given, test=True)]
        match = self._match(renamed(sheet, folds[0]), labels, None, (), test=True)
        return [replace(match, columns=tuple(fold[c] for c in match.columns)) for fold in folds]

    def _test_ids(self, sheet: Sheet, column: str | None) -> list[str]:
        """An id may be repeated only as often as the sample repeats it."""
        if not column:
            return ids_in_order([sheet], self.settings, self.sample_ids, "test_")
        ids = sheet.filled(column)
        if len(set(ids)) == len(ids) or Counter(ids) == Counter(self.sample_ids or ()):
            return ids
        return sheet.ids(column)

    def _oof(self, labels: tuple[str, ...]) -> tuple[tuple[str, ...], Predictions]:
        settings = self.settings
        sheets = open_files(settings, self.id_column, test=False)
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
        in_order = (np.diff(locate(matches[0].columns, sheets[0].columns)) > 0).all()
        self.reordered = not (
            in_order or matches[0].numbered or settings.labels or settings.columns
        )
        parts = []
        for sheet, match in zip(sheets, matches, strict=True):
            part, self.scale = self._values(sheet, match, settings.values, self.scale, "values")
            parts.append(part)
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
        if settings.check_oof:
            self._check(rows, at, labels)
        if len(labels) < len(self.truth.labels):
            covers = f"{source}: covers {len(labels)} of {len(self.truth.labels)} labels"
            self.remarks.append((logging.INFO, covers))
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
            self._warn(f"{rows.source}: {(~known).sum():,} rows have no label, and are left out")
        if self.settings.check_oof:
            empty = unfilled(rows.values, self.truth, at, self.scale == "logits") & known
            if empty.any():
                self._warn(f"{rows.source}: {empty.sum():,} rows are all zero, and are left out")
            known &= ~empty
        if known.all():
            return rows, at
        if not known.any():
            raise OutfoldError(f"{rows.source}: it holds only zeros; save the predictions again")
        folds = None if rows.folds is None else rows.folds[known]
        return Predictions(rows.source, pick(rows.ids, known), rows.values[known], folds), at[known]

    def _check(self, rows: Predictions, at: Array, labels: tuple[str, ...]) -> None:
        sample = sample_of(*rows.values.shape)
        values, y = rows.values[sample], self.truth.y[at[sample]]
        y = y if labels == self.truth.labels else y[:, locate(labels, self.truth.labels)]
        refuse_truth(rows.source, values, y, labels)
        refuse_wrong_order(rows.source, values, y, labels)
        if self.truth.classes:
            refuse_other_class(rows.source, values, y, self.truth.classes)
        if at_chance(values, y):
            self._warn(f"{rows.source}: scores at chance; its rows are probably misaligned")

    def _by_order(self, sheets: list[Sheet]) -> tuple[list[str], Array | None]:
        settings = self.settings
        ids = ids_in_order(sheets, settings, self.truth.ids, "")
        if settings.order == "train":
            return ids, stated_folds(sheets) if len(sheets) == 1 else None
        folds = folds_of(settings.folds, ids, self.id_column) if settings.folds else self.registry
        return in_fold_order(sheets, ids, folds)

    @property
    def _stated_classes(self) -> tuple[str, ...]:
        """A binary table's `labels` may name the class of each column."""
        stated = self.settings.labels
        return stated if set(stated) <= set(self.truth.classes) - set(self.truth.labels) else ()

    def _match(
        self,
        sheet: Sheet,
        labels: Sequence[str],
        id_column: str | None,
        given: Sequence[str],
        test: bool,
    ) -> Match:
        whole = test or not self.truth.target.probabilistic or self.settings.values is not None
        key, classes = "test_columns" if test else "columns", self.truth.classes
        match = match_columns(
            sheet, labels, classes, id_column, given, key, whole, bool(self.settings.labels)
        )
        if not self._stated_classes:
            return match
        # The one column, or the second of two, is taken for the positive class by default.
        swapped = self._stated_classes[-1] == classes[0]
        by_position = match.numbered or sheet.numbered or bool(given) or len(match.columns) == 1
        return replace(match, inverted=swapped) if by_position else match

    def _values(
        self, sheet: Sheet, match: Match, stated: Scale | None, likely: Scale | None, key: str
    ) -> tuple[Array, Scale | None]:
        labels, target = len(match.labels), self.truth.target
        return read_values(
            sheet, match.columns, labels, target, stated, likely, key, match.inverted
        )

    def _warn(self, message: str) -> None:
        self.remarks.append((logging.WARNING, message))


def _has_columns(sheet: Sheet, given: Sequence[str], labels: Sequence[str]) -> bool:
    return all(sheet.lookup(name.replace("{label}", labels[0])) for name in given)
