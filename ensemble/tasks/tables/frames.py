"""A notebook's arrays and data frames as aligned inputs."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ensemble.stacking.inputs import Inputs, gather
from oof.arrays import Array
from oof.data.arrays import ID_NAME
from oof.data.frames import index_of, sheet_of
from oof.data.metadata import Feature
from oof.data.names import locate, pick
from oof.data.sheet import Sheet
from oof.errors import OutfoldError, some
from oof.models.imported.columns import match_columns
from oof.models.imported.scales import read_values
from oof.models.imported.settings import Scale
from oof.tables.sanity import at_chance, refuse_truth, refuse_wrong_order
from oof.targets import Truth


@dataclass
class Aligner:
    """Rows join on a pandas index and columns on their names. Arrays go by position."""

    truth: Truth
    labels: dict[str, tuple[str, ...]] = field(default_factory=dict)  # that each table covers
    scales: dict[str, Scale | None] = field(default_factory=dict)
    features: list[Feature] = field(default_factory=list)
    _ids: dict[str, list[str]] = field(default_factory=dict)  # id columns of the tables in hand

    @classmethod
    def fit(
        cls, tables: Mapping[str, Any], y: Any, truth: Truth, features: Any
    ) -> tuple["Aligner", Inputs]:
        unnamed = not hasattr(y, "columns") and np.ndim(y) == 2
        for table in tables.values() if unnamed else ():
            if len(getattr(table, "columns", ())) == len(truth.labels):
                truth = replace(truth, labels=tuple(map(str, table.columns)))
                break
        self, rows = cls(truth), (index_of(y) or _first_index(tables), len(truth.y))
        if features is not None:
            sheet = _aligned("features", features, *rows)
            self.features = [Feature.fit(sheet, column) for column in sheet.columns]
        values = {}
        for name, table in tables.items():
            labels, p, numbered = self._read(name, _aligned(name, table, *rows), truth.labels)
            own = truth.y[:, locate(labels, truth.labels)]
            refuse_truth(name, p, own, labels)
            if numbered:
                refuse_wrong_order(name, p, own, labels)
            if at_chance(p, own):
                warnings.warn(
                    f"{name} scores no better than chance; is it misaligned?", stacklevel=3
                )
            self.labels[name], values[name] = labels, (labels, p)
        return self, gather(values, truth.labels, truth.target, self._extra(features, *rows))

    def inputs(self, tables: Mapping[str, Any], features: Any) -> Inputs:
        """For new rows, in the order of the first table given."""
        if set(tables) != set(self.labels):
            raise OutfoldError(
                f"the tables must be {some(self.labels)} as in fit, not {some(tables)}"
            )
        self._ids = {}
        rows, values = (_first_index(tables), len(next(iter(tables.values())))), {}
        for name, labels in self.labels.items():
            found, p, _ = self._read(name, _aligned(name, tables[name], *rows), labels)
            if found != labels:
                raise OutfoldError(f"{name}: no column for {some(set(labels) - set(found))}")
            values[name] = (labels, p)
        return gather(values, self.truth.labels, self.truth.target, self._extra(features, *rows))

    def _read(
        self, name: str, sheet: Sheet, labels: Sequence[str]
    ) -> tuple[tuple[str, ...], Array, bool]:
        for column in set(filter(ID_NAME.search, sheet.columns)) - set(labels):
            if self._ids.setdefault(column, sheet.text(column)) != sheet.text(column):
                raise OutfoldError(
                    f"{name}: its {column!r} column is in another order than the first table's; "
                    "make it the index of y and of every table"
                )
        count, truth = len(sheet.columns), self.truth
        numbered = sheet.columns == [str(position) for position in range(count)]
        if numbered and count not in (len(labels), len(truth.classes) or len(labels)):
            raise OutfoldError(
                f"{name}: {count} columns for {len(labels)} labels; give one for each, or a data "
                "frame whose columns are named after the labels that it covers"
            )
        given = sheet.columns if numbered or count == len(labels) == 1 else ()
        match = match_columns(sheet, labels, truth.classes, None, given, "columns", True)
        likely = self.scales.get(name)
        p, self.scales[name] = read_values(
            sheet, match.columns, len(match.labels), truth.target, None, likely, "values"
        )
        return match.labels, p, numbered

    def _extra(self, features: Any, index: list[str] | None, rows: int) -> Array | None:
        if bool(self.features) != (features is not None):
            raise OutfoldError("pass features to both fit and predict, or to neither")
        if features is None:
            return None
        sheet = _aligned("features", features, index, rows)
        return np.hstack([feature(sheet) for feature in self.features]).astype(np.float32)


def in_order_of(y: Any, tables: Mapping[str, Any], name: str, values: Any) -> Any:
    """A series of folds or groups, joined on its index as the tables are."""
    if index_of(values) is None:
        return values
    sheet = _aligned(
        name, values.astype(str).to_frame("value"), index_of(y) or _first_index(tables), len(y)
    )
    return sheet.text("value")


def _first_index(tables: Mapping[str, Any]) -> list[str] | None:
    return next(filter(None, map(index_of, tables.values())), None)


def _aligned(name: str, table: Any, index: list[str] | None, rows: int) -> Sheet:
    sheet, own = sheet_of(name, table), index_of(table)
    if len(sheet) != rows:
        raise OutfoldError(f"{name}: {len(sheet):,} rows where {rows:,} are expected")
    if own is None or index is None or own == index:
        return sheet
    at = locate(index, own)
    if (at < 0).any() or len(set(own)) < rows:
        odd = some(pick(index, at < 0)) or "its repeated values"
        raise OutfoldError(f"{name}: its index does not match at {odd}; align it, or pass arrays")
    return sheet.take(at)
