"""Columns about the rows, such as a patient or a depth, from the labels file or other files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from pydantic import BaseModel

from oof.arrays import Array
from oof.data.names import encode, locate, pick
from oof.data.sheet import MISSING, Sheet
from oof.errors import OutfoldError, some, suggest
from oof.targets.regression import quantile_bins

MOST_CATEGORIES = 16


@dataclass(frozen=True)
class Metadata:
    sheets: Sequence[Sheet]
    id: str
    own: Sheet | None = None  # the labels file, for training rows; its word is final

    def column(self, name: str, ids: Sequence[str]) -> Sheet:
        """One column for these ids, from a sheet that has them all."""
        every = [*filter(None, [self.own]), *self.sheets]
        having = [sheet for sheet in every if sheet.lookup(name)]
        if not having:
            files = ", ".join(str(sheet.path) for sheet in every)
            hint = suggest(name, [column for sheet in every for column in sheet.columns])
            fix = "name a file that has it for these rows under [data] metadata"
            raise OutfoldError(
                f"{files}: no column {name!r}; {hint}"
                if every
                else f"no {name!r} for {some(ids)}; {fix}"
            )
        fitting = []
        for sheet in having:
            at = locate(ids, sheet.ids(self.id))
            if (at >= 0).all():
                fitting.append(sheet.take(at))
                if sheet is self.own:
                    break
        if not fitting:
            raise OutfoldError(
                f"{sheet.path}: no {name!r} for {some(pick(ids, at < 0))}; "
                "name a file that has it under [data] metadata"
            )
        for other in fitting[1:]:
            if other.text(name) != fitting[0].text(name):
                raise OutfoldError(
                    f"{fitting[0].path} and {other.path} give the same ids another {name!r}; move "
                    "the training rows' column into the labels file"
                )
        return fitting[0]

    def groups(self, name: str, ids: Sequence[str]) -> Array:
        return encode(self.column(name, ids).filled(name))

    def strata(self, name: str, ids: Sequence[str]) -> Array:
        """Tenths of a numeric column, or the values of any other."""
        sheet = self.column(name, ids)
        codes = encode(sheet.text(name))
        if sheet.is_numeric(name) and codes.max() >= 10:
            return quantile_bins(sheet.numbers([name])[:, 0])
        return codes[:, None] == np.argsort(-np.bincount(codes), kind="stable")[:1000]


class Feature(BaseModel):
    """A metadata column as standardised numbers. It is fitted without the labels."""

    name: str
    categories: list[str] = []
    centre: float = 0
    spread: float = 1

    @classmethod
    def fit(cls, sheet: Sheet, name: str) -> "Feature":
        if not sheet.is_numeric(name):
            common = Counter(sheet.text(name)).most_common(MOST_CATEGORIES)
            return cls(name=name, categories=[value for value, _ in common])
        values = _numbers(sheet, name)
        return cls(
            name=name, centre=float(np.nanmean(values)), spread=float(np.nanstd(values)) or 1
        )

    def __call__(self, sheet: Sheet) -> Array:
        if self.categories:
            return np.array(sheet.text(self.name))[:, None] == np.array(self.categories)
        return np.nan_to_num((_numbers(sheet, self.name) - self.centre) / self.spread)


def feature_matrix(features: Sequence[Feature], metadata: Metadata, ids: Sequence[str]) -> Array:
    columns = [feature(metadata.column(feature.name, ids)) for feature in features]
    return np.hstack([np.zeros((len(ids), 0)), *columns]).astype(np.float32)


def _numbers(sheet: Sheet, name: str) -> Array:
    values = sheet.parse([name])
    absent = pl.Series(sheet.text(name)).str.to_lowercase().is_in(MISSING).to_numpy()
    sheet.require(np.isfinite(values) | absent[:, None], [name], "is not a number; correct it")
    return values
