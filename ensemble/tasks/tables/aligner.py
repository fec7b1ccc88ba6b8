"""How `Stacker.fit` read its tables, so that `predict` reads new ones in the same way."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias, get_args

import numpy as np
from pydantic import BaseModel

from ensemble.tasks.tables.frames import RowOrder, as_frame_or_dict, split_sheet, unstacked
from ensemble.tasks.tables.wide import Layout, find_layout, prediction_columns
from oof.arrays import Array
from oof.data.fold_column import fold_column
from oof.data.metadata import Feature
from oof.data.names import ID_NAME
from oof.data.sheet import Sheet
from oof.errors import OutfoldError, some, suggest
from oof.models.imported.columns import match_columns
from oof.models.imported.scales import read_values
from oof.models.imported.settings import Scale
from oof.targets import TARGETS, Truth

Tables: TypeAlias = dict[str, tuple[tuple[str, ...], Array]]  # each one's labels and values


@dataclass(frozen=True)
class Aligned:
    rows: RowOrder
    tables: Tables
    extra: Array | None  # the metadata, as numbers
    folds: list[str] | None = None  # a wide frame's fold column
    named: Collection[str] = ()  # the tables whose columns are named after the labels


class Aligner(BaseModel):
    task: str
    labels: tuple[str, ...]
    classes: tuple[str, ...]
    covered: dict[str, tuple[str, ...]] = {}  # the labels of each table
    stated: Scale | None = None
    scales: dict[str, Scale | None] = {}
    features: list[Feature] = []
    feature_columns: list[str] = []
    columns: list[str] = []  # of a wide frame or array
    layout: Layout = {}
    rows_first: bool = True  # of a 3-D array

    @property
    def truth(self) -> Truth:
        """Without rows."""
        return Truth([], self.labels, np.empty(0), TARGETS[self.task], self.classes)

    @classmethod
    def fit(
        cls,
        tables: Any,
        y: Any,
        truth: Truth,
        features: Any,
        feature_columns: Sequence[str],
        stated: Scale | None,
    ) -> tuple[Self, Aligned]:
        """`tables` has been through `as_frame_or_dict`."""
        if stated not in (None, *get_args(Scale)):
            raise OutfoldError(f"values is {stated!r}; {suggest(str(stated), get_args(Scale))}")
        rows, folds, wide = RowOrder.of(len(truth.y), y, tables), None, None
        self = cls(
            task=truth.target.name,
            labels=_label_names(tables, y, truth),
            classes=truth.classes,
            stated=stated,
            feature_columns=list(feature_columns),
        )
        if getattr(tables, "ndim", 0) > 2:
            self.rows_first = tables.shape[1] != rows.count or len(tables) == rows.count
            tables = unstacked(tables, self.rows_first)
        if isinstance(tables, Mapping):
            sheets = {name: rows.sheet(name, table) for name, table in tables.items()}
        else:
            wide = rows.sheet("tables", tables)
            self.columns, fold = wide.columns, fold_column(wide)
            self.layout = find_layout(wide, prediction_columns(wide, feature_columns), self.truth)
            sheets, folds = split_sheet(wide, self.layout), wide.text(fold) if fold else None
        metadata = self._metadata(features, wide, rows)
        self.features = [Feature.fit(metadata, c) for c in metadata.columns] if metadata else []
        _refuse_other_id_orders(sheets, self.labels)

        read: Tables = {}
        for name, sheet in sheets.items():
            labels, p, self.scales[name] = self._read(name, sheet, self.labels)
            self.covered[name], read[name] = labels, (labels, p)
        return self, Aligned(rows, read, self._numbers(metadata), folds)

    def new_rows(self, tables: Any, features: Any, needed: Collection[str]) -> Aligned:
        """The needed tables, with their rows in the order of the first table given."""
        tables, wide = as_frame_or_dict(tables), None
        if getattr(tables, "ndim", 0) > 2:
            tables = unstacked(tables, self.rows_first, list(self.covered))
        if isinstance(tables, Mapping):
            if not set(needed) <= set(tables) <= set(self.covered):
                raise OutfoldError(
                    f"the tables must be {some(self.covered, 30)} as in fit, not {some(tables, 30)}"
                )
            rows = RowOrder.of(len(next(iter(tables.values()))), tables)
            sheets = {name: rows.sheet(name, tables[name]) for name in needed}
        else:
            rows = RowOrder.of(len(tables), tables)
            wide = self._named_as_in_fit(rows.sheet("tables", tables))
            sheets = split_sheet(wide, {name: self.layout[name] for name in needed})
        _refuse_other_id_orders(sheets, self.labels)

        read: Tables = {}
        for name, sheet in sheets.items():
            labels, p, _ = self._read(name, sheet, self.covered[name])
            if missing := [label for label in self.covered[name] if label not in labels]:
                raise OutfoldError(f"{name}: no column for {some(missing)}")
            read[name] = (labels, p)
        named = [name for name, sheet in sheets.items() if not _is_numbered(sheet)]
        return Aligned(rows, read, self._numbers(self._metadata(features, wide, rows)), named=named)

    def trusting(self) -> Self:
        """This, but taking any values in the metadata."""
        features = [feature.model_copy(update={"shares": {}}) for feature in self.features]
        return self.model_copy(update={"features": features})

    def _named_as_in_fit(self, wide: Sheet) -> Sheet:
        if not self.columns:
            raise OutfoldError(
                "tables: fit was given separate tables; pass a dict of them here too"
            )
        numbered_in_fit = self.columns == [str(at) for at in range(len(self.columns))]
        if not (_is_numbered(wide) or numbered_in_fit):
            return wide
        if len(wide.columns) != len(self.columns):
            raise OutfoldError(  # in scikit-learn's words, which its own checks look for
                f"X has {len(wide.columns)} features, but Stacker is expecting "
                f"{len(self.columns)} features as input"
            )
        if set(wide.columns) == set(self.columns):
            return wide
        names = dict(zip(wide.columns, self.columns, strict=True))
        return Sheet.of("tables", wide.frame.rename(names))

    def _read(
        self, name: str, sheet: Sheet, labels: Sequence[str]
    ) -> tuple[tuple[str, ...], Array, Scale | None]:
        count, target, numbered = len(sheet.columns), TARGETS[self.task], _is_numbered(sheet)
        classes = self.classes or (("0", "1") if self.task == "binary" else ())
        if numbered and count not in (len(labels), len(classes)):
            raise OutfoldError(
                f"{name}: {count} columns for {len(labels)} labels; give one for each, or a data "
                "frame whose columns are named after the labels that it covers"
            )
        lone = count == len(labels) == 1 and sheet.columns[0] not in classes
        given = sheet.columns if numbered or lone else ()
        match = match_columns(sheet, labels, classes, None, given, "columns", True)
        scales, width = (self.stated, self.scales.get(name)), len(match.labels)
        inverted = match.inverted and not given
        p, scale = read_values(sheet, match.columns, width, target, *scales, "values", inverted)
        return match.labels, p, scale

    def _metadata(self, features: Any, wide: Sheet | None, rows: RowOrder) -> Sheet | None:
        if not self.feature_columns:
            return None if features is None else rows.sheet("features", features)
        if wide is None or features is not None:
            raise OutfoldError("feature_columns names columns of a wide frame; else pass features")
        return replace(wide, frame=wide.frame[list(map(wide.find, self.feature_columns))])

    def _numbers(self, metadata: Sheet | None) -> Array | None:
        if bool(self.features) != (metadata is not None):
            raise OutfoldError("pass features to both fit and predict, or to neither")
        if metadata is None:
            return None
        return np.hstack([feature(metadata) for feature in self.features]).astype(np.float32)


def _label_names(tables: Any, y: Any, truth: Truth) -> tuple[str, ...]:
    """A matrix `y` without names takes those of a table."""
    if isinstance(tables, Mapping) and not hasattr(y, "columns") and np.ndim(y) == 2:
        for table in tables.values():
            if len(getattr(table, "columns", ())) == len(truth.labels):
                return tuple(map(str, table.columns))
    return truth.labels


def _is_numbered(sheet: Sheet) -> bool:
    return sheet.columns == [str(position) for position in range(len(sheet.columns))]


def _refuse_other_id_orders(sheets: Mapping[str, Sheet], labels: Sequence[str]) -> None:
    first: dict[str, list[str]] = {}
    for name, sheet in sheets.items():
        for column in set(filter(ID_NAME.search, sheet.columns)) - set(labels):
            if first.setdefault(column, sheet.text(column)) != sheet.text(column):
                raise OutfoldError(
                    f"{name}: its {column!r} column is in another order than the first table's; "
                    "make it the index of y and of every table"
                )
