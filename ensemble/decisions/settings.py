"""The recipe's [decide] table, for a row of numbers per image."""

from typing import Any

from pydantic import field_validator

from oof.errors import suggest
from oof.settings import Settings

RULES = (
    *("auto", "plain", "global", "per_class", "expected_f", "top_class", "top_k"),
    *("class_shares", "calibrated", "offsets", "grades", "searched_cuts"),
    *("median", "whole_median", "logs", "searched_line"),
)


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
