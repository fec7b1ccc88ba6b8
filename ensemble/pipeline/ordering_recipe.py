"""The recipe's sections for putting sets of photos in time order."""

from typing import Self

from pydantic import Field, NonNegativeFloat, model_validator

from ensemble.pipeline.recipe import Recipe
from ensemble.stacking.board import check_choice
from ensemble.stacking.ordering import COMBINATIONS
from oof.errors import some
from oof.models.pairs.settings import MatchSettings, PairSettings
from oof.settings import OneOrMore, Settings


class StackSettings(Settings):
    choose: str = "auto"


class DecideSettings(Settings):
    """The values to try. Of those that tie, the first wins."""

    alpha: OneOrMore[NonNegativeFloat] = Field(default=(0, 0.1, 0.25, 0.5, 1), min_length=1)
    beta: OneOrMore[NonNegativeFloat] = Field(default=(0, 0.3, 1, 3, 10), min_length=1)


class OrderingRecipe(Recipe):
    match: MatchSettings = MatchSettings()
    base: dict[str, PairSettings] = Field(min_length=1)
    stack: StackSettings = StackSettings()
    decide: DecideSettings = DecideSettings()

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        if taken := set(self.base) & {"auto", *COMBINATIONS}:
            raise ValueError(f"the board has its own {some(sorted(taken))}; rename the model")
        check_choice(self.stack.choose, [*self.base, *COMBINATIONS[: len(self.base)]])
        for name, model in self.base.items():
            if not model.learner().exportable:
                raise ValueError(
                    f"base.{name}.pairs: {model.pairs!r} could only be kept as a pickle; "
                    "use xgboost, lightgbm, mlp or linear"
                )
        return self
