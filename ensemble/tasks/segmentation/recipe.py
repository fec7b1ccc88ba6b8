"""The recipe's sections for segmentation."""

import re
from typing import Annotated, Any, Self

from pydantic import (
    Field,
    NonNegativeInt,
    field_validator,
    model_validator,
)

from ensemble.pipeline.recipe import DataSettings, FoldSettings, Recipe, model_for
from ensemble.stacking.settings import StackSettings
from ensemble.tasks.segmentation.decisions import RULES, THRESHOLDS
from oof.data.run_length import PixelOrder
from oof.errors import suggest
from oof.learners import LEARNERS
from oof.settings import OneOrMore, Settings


class MaskDataSettings(DataSettings):
    pixel_order: PixelOrder | None = None  # "columns", unless the images show otherwise
    mask_values: OneOrMore[int | str] = ()

    @field_validator("mask_values")
    @classmethod
    def _numbers_or_colours(cls, values: tuple[int | str, ...]) -> tuple[int | str, ...]:
        for value in values:
            if isinstance(value, str) and not re.fullmatch("#[0-9a-fA-F]{6}", value):
                raise ValueError(f"{value!r} is not a whole number, or a colour such as '#ff0000'")
        return values


class MaskFoldSettings(FoldSettings):
    coverage: bool = True  # false leaves only the columns named in `stratify`


class EmptinessSettings(StackSettings):
    learners: OneOrMore[Any] = ("lightgbm", "xgboost")

    @field_validator("learners")
    @classmethod
    def _built_in(cls, learners: tuple[Any, ...]) -> tuple[Any, ...]:
        for name in map(str, learners):
            if name not in LEARNERS:
                raise ValueError(f"unknown learner {name!r}; {suggest(name, LEARNERS)}")
        return learners


class MaskDecideSettings(Settings):
    rule: str | float = "auto"
    area: NonNegativeInt | None = None

    @field_validator("rule")
    @classmethod
    def _known_rule(cls, rule: str | float) -> str | float:
        if isinstance(rule, str) and rule not in ("auto", *RULES):
            raise ValueError(f"unknown rule {rule!r}; {suggest(rule, ['auto', *RULES])}")
        if not isinstance(rule, str) and rule not in THRESHOLDS:
            raise ValueError(f"a threshold is a whole hundredth from 0.01 to 0.99, not {rule}")
        return rule

    @model_validator(mode="after")
    def _area_is_searched_or_fixed(self) -> Self:
        if self.area is not None and self.rule in ("area", "joint"):
            raise ValueError(f"the rule {self.rule!r} searches the area; remove `area`")
        return self


class SegmentationRecipe(Recipe):
    data: MaskDataSettings
    base: dict[str, Annotated[Any, model_for("segmentation")]] = Field(min_length=1)
    folds: MaskFoldSettings = MaskFoldSettings()
    stack: EmptinessSettings = EmptinessSettings()
    decide: MaskDecideSettings = MaskDecideSettings()

    @model_validator(mode="after")
    def _names_are_free(self) -> Self:
        self.stack.check_table_names(list(self.base))
        if self.data.image:
            raise ValueError("data.image: a mask belongs to one image; remove the key")
        return self
