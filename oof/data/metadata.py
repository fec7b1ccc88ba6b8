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
from oof.spelling import canonical, loose, respelt

MOST_CATEGORIES = 16  # that get a column each
LARGEST = 1e30
COMMON = 0.1  # the share of rows from which a value's absence or arrival is telling
FEWEST_ROWS = 20  # to tell that by
GAP, NUMBER = "(empty)", "(a number)"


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

    def strata(self, name: str, ids: Sequence[str]) -> Array:
        """Tenths of a numeric column, or the values of any other."""
        sheet = self.column(name, ids)
        codes = encode(respelt(sheet.text(name)))
        if sheet.is_numeric(name) and codes.max() >= 10:
            return quantile_bins(sheet.numbers([name])[:, 0])
        return codes[:, None] == np.argsort(-np.bincount(codes), kind="stable")[:1000]


class Feature(BaseModel):
    """A column as standardised numbers, or one-hot. It is fitted without the labels."""

    name: str
    categories: list[str] = []
    centre: float = 0
    spread: float = 1
    limits: tuple[float, float] | None = None  # of the result in training; a constant stays one
    shares: dict[str, float] = {}  # of each value in training, where most values recur

    @classmethod
    def fit(cls, sheet: Sheet, name: str, checked: bool = True) -> "Feature":
        numeric = sheet.is_numeric(name)
        counts = Counter(_kinds(sheet, name, numeric))
        few = checked and len(counts) <= len(sheet) / FEWEST_ROWS + 1
        shares = {value: count / len(sheet) for value, count in counts.items()} if few else {}
        if not numeric:
            common = Counter(respelt(sheet.text(name))).most_common(MOST_CATEGORIES)
            limits = (float(len(common) == 1), 1)
            return cls(name=name, categories=[c for c, _ in common], limits=limits, shares=shares)
        values = _numbers(sheet, name)
        low, high, centre = (float(f(values)) for f in (np.nanmin, np.nanmax, np.nanmean))
        spread = float(np.nanstd(values)) if low < high else 1
        ends = ((low - centre) / spread, (high - centre) / spread) if low < high else (0, 0)
        return cls(name=name, centre=centre, spread=spread, limits=ends, shares=shares)

    def __call__(self, sheet: Sheet) -> Array:
        self.check(sheet)
        if self.categories:
            cells, known = sheet.text(self.name), self.categories
            at = _positions(cells, known)
            for spell in (canonical, category):
                at = np.where(at < 0, _positions(respelt(cells, spell), respelt(known, spell)), at)
            values = at[:, None] == np.arange(len(known))
        else:
            values = np.nan_to_num((_numbers(sheet, self.name) - self.centre) / self.spread)
        return np.clip(values, *self.limits) if self.limits else values

    def check(self, sheet: Sheet) -> None:
        """Stop where new values have taken the place of the training rows', as "female" of "F"."""
        if not self.shares or len(sheet) < FEWEST_ROWS or (self.categories and self._is_constant):
            return
        counts = Counter(_kinds(sheet, self.name, numeric=not self.categories))
        gone = [v for v, share in self.shares.items() if share >= COMMON and v not in counts]
        new = [v for v in counts if v not in self.shares or (v == GAP and self.shares[v] < 0.5)]
        new_share = sum(counts[value] for value in new) / len(sheet)
        if new_share > (COMMON if gone else 0.5) and (gone or new != [GAP]):
            raise OutfoldError(
                f"{sheet.path}, column {self.name!r}: {new_share:.0%} of these rows have "
                f"{some(new)}, where the training rows have {some(gone or self.shares)}; spell "
                "them alike, drop the feature, or list it under [data] trusted_features"
            )

    @property
    def _is_constant(self) -> bool:
        return self.limits is not None and self.limits[0] == self.limits[1]


def feature_matrix(features: Sequence[Feature], metadata: Metadata, ids: Sequence[str]) -> Array:
    columns = [feature(metadata.column(feature.name, ids)) for feature in features]
    return np.hstack([np.zeros((len(ids), 0)), *columns]).astype(np.float32)


def check_features(features: Sequence[Feature], metadata: Metadata, ids: Sequence[str]) -> None:
    """For a base model's features, in which the images of one row may differ."""
    for feature in features if ids else ():
        feature.check(metadata.column(feature.name, *metadata.images_of(ids)))


def typed_column(sheet: Sheet, name: str, numeric: bool) -> pl.Series:
    """Numbers or text, with null for a gap."""
    if numeric:
        return pl.Series(_numbers(sheet, name)[:, 0], nan_to_null=True)
    return pl.Series([cell or None for cell in sheet.text(name)], dtype=pl.String)


def category(cell: str) -> str:
    """One spelling for a category, and for all the ways to write a gap."""
    return GAP if cell.lower() in MISSING else loose(cell)


def _positions(cells: list[str], known: list[str]) -> Array:
    position = {value: at for at, value in reversed(list(enumerate(known)))}
    return np.array([position.get(cell, -1) for cell in cells], np.intp)


def _kinds(sheet: Sheet, name: str, numeric: bool) -> list[str]:
    def kind(cell: str) -> str:
        return NUMBER if numeric and cell.lower() not in MISSING else category(cell)

    return respelt(sheet.text(name), kind)


def _numbers(sheet: Sheet, name: str) -> Array:
    values = sheet.parse([name])
    absent = pl.Series(sheet.text(name)).str.to_lowercase().is_in(MISSING).to_numpy()[:, None]
    sheet.require(np.isfinite(values) | absent, [name], "is not a number; correct it")
    sheet.require((np.abs(values) < LARGEST) | absent, [name], "is too large; correct it")
    return values
