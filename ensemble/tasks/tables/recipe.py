"""The recipe's sections for tasks with a row of numbers per image."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from ensemble.decisions.settings import DecideSettings
from ensemble.pipeline.recipe import Recipe, model_for
from ensemble.stacking.settings import StackSettings


class TableRecipe(Recipe):
    base: dict[str, Annotated[Any, model_for("multilabel")]] = Field(min_length=1)
    stack: StackSettings = StackSettings()
    decide: DecideSettings = DecideSettings()

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        self.stack.check_table_names(list(self.base))
        if not self.trained and not any(table.oof for table in self.imported.values()):
            raise ValueError("no base model has out-of-fold predictions; add one that does")
        if sum(table.weight or 0 for table in self.imported.values()) >= 1:
            raise ValueError("the tables' weights add up to 1 or more; lower them")
        return self
