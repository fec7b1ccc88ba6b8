"""The recipe's sections for putting sets of photos in time order."""

from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeFloat, model_validator

from ensemble.pipeline.recipe import Recipe, model_for
from ensemble.selection.board import check_choice
from ensemble.tasks.ordering.stack import COMBINATIONS
from oof.errors import some
from oof.models.pairs.settings import MatchSettings
from oof.settings import OneOrMore, Settings


class OrderingStackSettings(Settings):
    choose: str = "auto"


class OrderingDecideSettings(Settings):
    """The values to try. Of those that tie, the first wins."""

    alpha: OneOrMore[NonNegativeFloat] = Field(default=(0, 0.1, 0.25, 0.5, 1), min_length=1)
    beta: OneOrMore[NonNegativeFloat] = Field(default=(0, 0.3, 1, 3, 10), min_length=1)


class OrderingRecipe(Recipe):
    match: MatchSettings = MatchSettings()
    base: dict[str, Annotated[Any, model_for("ordering")]] = Field(min_length=1)
    stack: OrderingStackSettings = OrderingStackSettings()
    decide: OrderingDecideSettings = OrderingDecideSettings()

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        if taken := set(self.base) & {"auto", *COMBINATIONS}:
            raise ValueError(f"the board has its own {some(sorted(taken))}; rename the model")
        check_choice(self.stack.choose, [*self.base, *COMBINATIONS[: len(self.base)]])
        if self.extra or self.data.image:
            raise ValueError("the ordering task takes neither [extra] nor data.image; remove it")
        self.base.update({name: model.matching(self.match) for name, model in self.base.items()})
        return self
