"""The metadata columns that base models and stackers learn from, and the checks on them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ensemble.pipeline.job_data import StackFeatures
from ensemble.pipeline.recipe import Recipe
from ensemble.pipeline.sources import LabelSource
from oof.data.fold_column import FOLD_COLUMNS
from oof.data.metadata import Feature, Metadata, check_features, feature_matrix
from oof.data.names import encode
from oof.data.sheet import Sheet
from oof.errors import OutfoldError
from oof.targets.leaks import restated_label

log = logging.getLogger("outfold")


@dataclass(frozen=True)
class FeatureReader:
    recipe: Recipe
    path: Path  # of the recipe
    sources: Sequence[LabelSource]  # the scored rows first

    @property
    def _test_metadata(self) -> Metadata:
        """Without the labels file, since test ids may repeat training ids."""
        return replace(self.sources[0].metadata, own=None)

    @cached_property
    def of_models(self) -> list[Feature]:
        """The columns that the recipe names for its base models."""
        named = {c: name for name, model in self.recipe.trained.items() for c in model.columns(())}
        return [self._fit(column, f"base.{name}", by_image=True) for column, name in named.items()]

    def for_models(self, test_ids: list[str]) -> dict[str, bool]:
        """All the columns that the base models read, and whether each holds numbers."""
        check_features(self.of_models, self._test_metadata, test_ids)
        numeric = {feature.name: not feature.categories for feature in self.of_models}
        available, models = self._available(test_ids), self.recipe.trained.values()
        wanted = dict.fromkeys(column for model in models for column in model.columns(available))
        for column in [column for column in wanted if column not in numeric]:
            sheet, label = self._column(column, by_image=True)
            if label:
                log.warning(f"No model is given {column!r}, which gives away the label {label!r}")
            else:
                numeric[column] = sheet.is_numeric(column)
        return {column: numeric[column] for column in wanted if column in numeric}

    def for_stackers(
        self, names: Sequence[str], ids: list[str], test_ids: list[str]
    ) -> StackFeatures:
        """`ids` are the scored rows that every table covers."""
        columns = [self._fit(name, "stack", by_image=False) for name in names]
        train = feature_matrix(columns, self.sources[0].metadata, ids)
        test = feature_matrix(columns if test_ids else [], self._test_metadata, test_ids)
        return StackFeatures(columns, train, test)

    def _available(self, test_ids: list[str]) -> list[str]:
        """The columns that every row has, other than those that belong with the target."""
        offered = [source.metadata.columns_for(source.truth.ids) for source in self.sources]
        offered += [self._test_metadata.columns_for(test_ids)] if test_ids else []
        common = set.intersection(*({name.casefold() for name in each} for each in offered))
        withheld = {*FOLD_COLUMNS, *map(str.casefold, self.recipe.data.label_columns)}
        return [
            name
            for name in offered[0]
            if name.casefold() in common - withheld and not self.sources[0].labels.is_target(name)
        ]

    def _fit(self, name: str, table: str, by_image: bool) -> Feature:
        place = f"{self.path}: {table}.features: {name!r}"
        if self.sources[0].labels.is_target(name):
            raise OutfoldError(f"{place} is the target; remove it")
        sheet, label = self._column(name, by_image)
        if label:
            raise OutfoldError(
                f"{place} gives away the label {label!r}, so the score would be too good; remove "
                "it, or list it under [data] trusted_features if it is known before the label is"
            )
        return Feature.fit(sheet, name, checked=not self._is_trusted(name))

    def _column(self, name: str, by_image: bool) -> tuple[Sheet, str | None]:
        """The scored rows' cells, and the label that they restate, if any. With `by_image`, the
        images of one row may differ in them."""
        own = self.sources[0]
        ids, images = own.metadata.images_of(own.truth.ids) if by_image else (own.truth.ids, [])
        sheet = own.metadata.column(name, ids, images)
        if self._is_trusted(name):
            return sheet, None
        return sheet, restated_label(sheet, name, own.truth, encode(ids))

    def _is_trusted(self, name: str) -> bool:
        """The folds' group is, since every fold meets new values of it, as the test rows do."""
        trusted = (*self.recipe.data.trusted_features, self.recipe.folds.group or "")
        return name.casefold() in map(str.casefold, trusted)
