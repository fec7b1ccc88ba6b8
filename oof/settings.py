"""The base of every table of settings in a recipe."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from oof.errors import suggest


class Settings(BaseModel):
    """Frozen settings that answer a misspelt key with a suggestion."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}; {suggest(key, cls.model_fields)}")
        return given

    def paths(self) -> list[Path]:
        """Every file, folder and glob that these settings name."""
        waiting: list[Any] = [self.model_dump(warnings=False)]
        found = []
        while waiting:
            value = waiting.pop()
            if isinstance(value, dict | list | tuple):
                waiting += value.values() if isinstance(value, dict) else value
            elif isinstance(value, Path):
                found.append(value)
        return found


def closest(kinds: Sequence[type[Settings]], given: Mapping[str, Any]) -> type[Settings]:
    """The kind that knows most of these keys, misspelt or not, and so gives the best message."""

    def known(kind: type[Settings]) -> tuple[int, int]:
        near = sum(bool(get_close_matches(key, kind.model_fields, cutoff=0.75)) for key in given)
        return len(given.keys() & kind.model_fields.keys()), near

    return max(kinds, key=known)


def _beside_recipe(path: Path, info: ValidationInfo) -> Path:
    return (info.context or {}).get("folder", Path()) / path.expanduser()


def _as_list(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


T = TypeVar("T")
RecipePath = Annotated[Path, AfterValidator(_beside_recipe)]
OneOrMore = Annotated[tuple[T, ...], BeforeValidator(_as_list)]


def describe(error: ValidationError) -> str:
    first = error.errors()[0]
    # Pydantic also lists which member of a union it tried.
    keys = [str(part) for part in first["loc"] if isinstance(part, str) and "[" not in part]
    place = ".".join(key for key in keys if key not in ("bool", "str", "float", "int"))
    if first["type"] == "missing":
        return f"{place} is missing; add it"
    message = first["msg"].removeprefix("Value error, ")
    given = "" if first["type"] == "value_error" else f", not {first['input']!r}"
    return f"{place + ': ' if place else ''}{message[0].lower()}{message[1:]}{given}"
