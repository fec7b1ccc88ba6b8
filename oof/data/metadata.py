"""Columns about the rows, such as a patient or a depth, from the labels file or other files."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from pydantic import BaseModel

from oof.arrays import Array, quantile_bins
from oof.data.names import encode, locate, pick
from oof.data.sheet import MISSING, UNNAMED, Sheet
from oof.errors import OutfoldError, some, suggest

MOST_CATEGORIES = 16


@dataclass(frozen=True)
class Metadata:
    sheets: Sequence[Sheet]
    id: str
    own: Sheet | None = None  # the labels file, for training rows; its word is final
    image: str | None = None  # the column that names the image, where an id has several rows

    @property
    def every(self) -> list[Sheet]:
        return [*filter(None, [self.own]), *self.sheets]

    def columns_for(self, ids: Sequence[str]) -> list[str]:
        """The columns, other than the ids and the images, of the sheets that have all these ids."""
        keys = {self.id.casefold(), (self.image or "").casefold()}
        whole = [sheet for sheet in self.every if self._has_all(sheet, ids)]
        names = {name.casefold(): name for sheet in whole for name in sheet.columns}
        return [n for key, n in names.items() if key not in keys and not n.startswith(UNNAMED)]

    def _has_all(self, sheet: Sheet, ids: Sequence[str]) -> bool:
        return bool((locate(ids, list(dict.fromkeys(sheet.text(self.id)))) >= 0).all())

    def listed_ids(self) -> list[str]:
        """Those of the first sheet, if there is one."""
        return list(dict.fromkeys(self.every[0].filled(self.id))) if self.every else []

    def ids_with(self, images: Sequence[str]) -> list[str]:
        """The ids that these images belong to."""
        if not self.image:
            return list(images)
        for sheet in self.every:
            if sheet.lookup(self.image):
                names = list(dict.fromkeys(sheet.filled(self.image)))
                given = set(pick(names, locate(names, images) >= 0))
                pairs = zip(sheet.filled(self.id), sheet.filled(self.image), strict=True)
                if ids := list(dict.fromkeys(id_ for id_, name in pairs if name in given)):
                    return ids
        return self.images_of(images)[0]  # which says what is missing

    def images_of(self, ids: Sequence[str]) -> tuple[list[str], list[str]]:
        """The id and the name of each image of these rows. Without `image`, the name is the id."""
        if not self.image or not ids:
            return list(ids), list(ids)
        for sheet in self.every:
            if sheet.lookup(self.image):
                names = defaultdict(set)
                for id_, name in zip(sheet.filled(self.id), sheet.filled(self.image), strict=True):
                    names[id_].add(name)
                if all(id_ in names for id_ in ids):
                    pairs = [(id_, name) for id_ in ids for name in sorted(names[id_])]
                    return [id_ for id_, _ in pairs], [name for _, name in pairs]
        raise OutfoldError(
            f"no file gives the {self.image!r} of {some(ids, 3)}; name one with the columns "
            f"{self.id!r} and {self.image!r} as metadata"
        )

    def column(self, name: str, ids: Sequence[str], images: Sequence[str] = ()) -> Sheet:
        """One column for these ids, from a sheet that has them all. With `images`, an id's rows
        may differ in it."""
        every = self.every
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
            rows, at = self._find(sheet, name, ids, images)
            if (at >= 0).all():
                fitting.append(rows.take(at))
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

    def _find(
        self, sheet: Sheet, name: str, ids: Sequence[str], images: Sequence[str]
    ) -> tuple[Sheet, Array]:
        if self.image and sheet.lookup(self.image):
            if images:
                own = zip(sheet.text(self.id), sheet.text(self.image), strict=True)
                wanted = zip(ids, images, strict=True)
                return sheet, locate(list(map("\n".join, wanted)), list(map("\n".join, own)))
            sheet = sheet.one_row_per_id(self.id, [name])
        return sheet, locate(ids, sheet.ids(self.id))

    def group_names(self, name: str, ids: Sequence[str]) -> list[str]:
        return self.column(name, ids).filled(name)

    def groups(self, name: str, ids: Sequence[str]) -> Array:
        return encode(self.group_names(name, ids))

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


def typed_column(sheet: Sheet, name: str, numeric: bool) -> pl.Series:
    """Numbers or text, with null for a gap."""
    if numeric:
        return pl.Series(_numbers(sheet, name)[:, 0], nan_to_null=True)
    return pl.Series([cell or None for cell in sheet.text(name)], dtype=pl.String)


def _numbers(sheet: Sheet, name: str) -> Array:
    values = sheet.parse([name])
    absent = pl.Series(sheet.text(name)).str.to_lowercase().is_in(MISSING).to_numpy()
    sheet.require(np.isfinite(values) | absent[:, None], [name], "is not a number; correct it")
    return values
