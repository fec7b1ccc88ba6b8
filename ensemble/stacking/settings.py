"""The recipe's [stack] table."""

from typing import Any, Self

from pydantic import Field, PositiveInt, ValidationError, model_validator

from ensemble.stacking.stack import COMBINATIONS
from oof.errors import OutfoldError, some, suggest
from oof.learners import DEFAULT_LEARNERS, LEARNERS, Learner, make_learner
from oof.settings import OneOrMore, Settings, describe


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

    def content(self) -> list[object]:
        """What a key must hold beside the learners: a setting that is given does not grow."""
        return [self.seeds, [sorted(each.model_fields_set) for each in self.built().values()]]

    def check_table_names(self, names: list[str]) -> None:
        if taken := set(names) & {"auto", *COMBINATIONS, *self.built()}:
            raise OutfoldError(f"the board has its own {some(sorted(taken))}; rename the table")
