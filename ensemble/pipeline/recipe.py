"""The recipe: the sections that every task has, and how the file is read."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from ensemble.tasks import task_named
from oof.errors import OutfoldError
from oof.folds.splitters import MAX_FOLDS
from oof.settings import OneOrMore, RecipePath, Settings, closest


class DataSettings(Settings):
    task: str
    labels: RecipePath
    id: str | None = None
    target: OneOrMore[str] = ()
    separator: str | None = Field(None, min_length=1)
    classes: tuple[str, ...] = ()
    images: OneOrMore[RecipePath] = ()
    test_images: OneOrMore[RecipePath] = ()
    metadata: OneOrMore[RecipePath] = ()
    sample_submission: RecipePath | None = None
    metric: str | None = None

    @model_validator(mode="after")
    def _metric_fits_task(self) -> Self:
        task_named(self.task).check_metric(self.metric_name)
        return self

    @property
    def metric_name(self) -> str:
        return self.metric or task_named(self.task).default_metric


class FoldSettings(Settings):
    k: int = Field(default=5, ge=2, le=MAX_FOLDS)
    seed: NonNegativeInt = 0
    group: str | None = None
    group_overlaps: bool = False
    stratify: bool | OneOrMore[str] = True
    file: RecipePath | None = None


class Recipe(Settings):
    """Each kind of job adds its own `base`, `stack` and `decide`."""

    data: DataSettings
    folds: FoldSettings = FoldSettings()


def one_of(*kinds: type[Settings]) -> BeforeValidator:
    """Check a [base.NAME] table as the kind of model that it looks most like."""

    def check(given: Any, info: ValidationInfo) -> Settings:
        if not isinstance(given, dict):
            raise ValueError("each base model is a table of its own, as in [base.resnet]")
        return closest(kinds, given).model_validate(given, context=info.context)

    return BeforeValidator(check)


R = TypeVar("R", bound=Settings)


def read_toml(path: Path, overrides: Sequence[str] = ()) -> dict[str, Any]:
    try:
        raw = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError as error:
        raise OutfoldError(f"{path}: no such recipe; `outfold init` writes one") from error
    except UnicodeDecodeError as error:
        raise OutfoldError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        fix = 'write key = "text", with / in paths and # before remarks'
        raise OutfoldError(f"{path}: not valid TOML: {error}; {fix}") from error
    for override in overrides:
        _merge(raw, _parse_override(override))
    return raw


def validate(schema: type[R], raw: dict[str, Any], path: Path) -> R:
    try:
        return schema.model_validate(raw, context={"folder": path.absolute().parent})
    except ValidationError as error:
        raise OutfoldError(f"{path}: {describe(error)}") from error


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


def parse_value(text: str) -> Any:
    """A TOML value, or else the text itself."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def _parse_override(override: str) -> dict[str, Any]:
    key, equals, text = override.partition("=")
    try:
        nested = inner = tomllib.loads(f"{key} {equals} 0")
    except tomllib.TOMLDecodeError as error:
        raise OutfoldError(f"--set {override}: write KEY=VALUE, as in folds.k=3") from error
    while isinstance(inner[name := next(iter(inner))], dict):
        inner = inner[name]
    inner[name] = parse_value(text)
    return nested


def _merge(raw: dict[str, Any], changes: dict[str, Any]) -> None:
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(raw.get(key), dict):
            _merge(raw[key], value)
        else:
            raw[key] = value
