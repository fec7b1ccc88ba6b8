"""The recipe's sections for tasks with a row of numbers per image."""

from typing import Annotated, Any, Self

from pydantic import (
    Field,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from ensemble.pipeline.recipe import Recipe, describe, one_of
from ensemble.stacking.stack import COMBINATIONS
from oof.errors import OutfoldError, some, suggest
from oof.learners import DEFAULT_LEARNERS, LEARNERS, Learner, make_learner
from oof.models.imported import ImportedSettings
from oof.models.networks import NetworkSettings
from oof.settings import OneOrMore, Settings

RULES = ("auto", "global", "per_class", "expected_f", "top_class", "grades")


class StackSettings(Settings):
    learners: OneOrMore[Any] = DEFAULT_LEARNERS
    choose: str = "auto"
    seeds: PositiveInt = 1
    features: OneOrMore[str] = ()
    settings: dict[str, dict[str, Any]] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _gather_learner_tables(cls, given: Any) -> Any:
        """[stack.lightgbm] is short for [stack.settings.lightgbm]."""
        if not isinstance(given, dict):
            return given
        own = {k: v for k, v in given.items() if k in cls.model_fields or not isinstance(v, dict)}
        tables = {key: value for key, value in given.items() if key not in own}
        stated = own.get("settings", {})
        if not isinstance(stated, dict):
            return own
        return own | {"settings": stated | {k: stated.get(k, {}) | v for k, v in tables.items()}}

    @model_validator(mode="after")
    def _learners_are_known(self) -> Self:
        known = [*LEARNERS, *(which for which in self.learners if isinstance(which, str))]
        for name in self.settings:
            if name not in known:
                raise ValueError(
                    f"settings for the unknown learner {name!r}; {suggest(name, known)}"
                )
        self.built()
        return self

    def built(self) -> dict[str, Learner]:
        learners: dict[str, Learner] = {}
        for which in self.learners:
            try:
                name, learner = make_learner(which, self.settings)
            except ValidationError as error:
                raise OutfoldError(f"{which}: {describe(error)}") from error
            if name in learners:
                raise OutfoldError(f"the learner {name!r} is listed twice; list it once")
            learners[name] = learner
        return learners

    def check_table_names(self, names: list[str]) -> None:
        if taken := set(names) & {"auto", *COMBINATIONS, *self.built()}:
            raise OutfoldError(f"the board has its own {some(sorted(taken))}; rename the table")


class DecideSettings(Settings):
    rule: str | float = "auto"
    exclusive: tuple[tuple[str, ...], ...] = ()

    @field_validator("rule")
    @classmethod
    def _known_rule(cls, rule: str | float) -> str | float:
        if isinstance(rule, str) and rule not in RULES:
            raise ValueError(f"unknown rule {rule!r}; {suggest(rule, RULES)}")
        if not isinstance(rule, str) and not 0 <= rule < 1:
            raise ValueError(f"a threshold is from 0 to 1, not {rule}")
        return rule

    @field_validator("exclusive", mode="before")
    @classmethod
    def _one_group(cls, groups: Any) -> Any:
        return (
            [groups]
            if isinstance(groups, list) and groups and isinstance(groups[0], str)
            else groups
        )


class TableRecipe(Recipe):
    base: dict[str, Annotated[Any, one_of(ImportedSettings, NetworkSettings)]] = Field(min_length=1)
    stack: StackSettings = StackSettings()
    decide: DecideSettings = DecideSettings()

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        self.stack.check_table_names(list(self.base))
        if not self.networks and not any(table.oof for table in self.imported.values()):
            raise ValueError("no base model has out-of-fold predictions; add one that does")
        if sum(table.weight or 0 for table in self.imported.values()) >= 1:
            raise ValueError("the tables' weights add up to 1 or more; lower them")
        return self

    @property
    def networks(self) -> dict[str, NetworkSettings]:
        return {name: base for name, base in self.base.items() if isinstance(base, NetworkSettings)}

    @property
    def imported(self) -> dict[str, ImportedSettings]:
        return {name: base for name, base in self.base.items() if name not in self.networks}
