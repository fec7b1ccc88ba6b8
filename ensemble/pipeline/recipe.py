"""The recipe: the sections that every task has, and how the file is read."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from oof.errors import OutfoldError, suggest
from oof.folds.splitters import MAX_FOLDS
from oof.models.base import TABLE_TARGETS, ImportedModel, TrainedModel
from oof.models.registry import kinds_for
from oof.settings import OneOrMore, RecipePath, Settings, closest, describe
from oof.targets.transforms import TRANSFORMS

TASKS_OF_KEY = {
    "weight": (*TABLE_TARGETS, "segmentation"),
    **dict.fromkeys(("label_weights", "unknown", "helper_targets"), TABLE_TARGETS),
    "votes": ("binary", "multilabel"),
    "transform": ("regression",),
}

# What a cell holds. A recipe may write -1 for "-1".
Cell = Annotated[str, BeforeValidator(lambda v: str(v) if isinstance(v, int | float) else v)]


class DataSettings(Settings):
    task: str
    labels: RecipePath
    id: str | None = None
    image: str | None = None
    target: OneOrMore[str] = ()
    separator: str | None = Field(None, min_length=1)
    classes: tuple[Cell, ...] = ()
    images: OneOrMore[RecipePath] = ()
    test_images: OneOrMore[RecipePath] = ()
    metadata: OneOrMore[RecipePath] = ()
    sample_submission: RecipePath | None = None
    metric: str = ""  # the task's default is filled in as the recipe is read
    weight: str | None = None
    label_weights: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    transform: str | None = None
    unknown: OneOrMore[Cell] = ()
    votes: PositiveInt | str | None = None
    helper_targets: OneOrMore[str] = ()
    trusted_features: OneOrMore[str] = ()

    @property
    def label_columns(self) -> list[str]:
        """The columns that belong with the target, and so are never features."""
        named = (self.weight, self.votes, *self.helper_targets)
        return [name for name in named if isinstance(name, str)]

    @model_validator(mode="after")
    def _keys_suit_the_task(self) -> Self:
        for key, tasks in TASKS_OF_KEY.items():
            if getattr(self, key) and self.task not in tasks:
                raise ValueError(f"`{key}` is not for the {self.task} task; remove it")
        if self.transform and self.transform not in TRANSFORMS:
            hint = suggest(self.transform, TRANSFORMS)
            raise ValueError(f"unknown transform {self.transform!r}; {hint}")
        return self


class ExtraSettings(Settings):
    """Labelled rows that train every fold, and are never scored."""

    labels: RecipePath
    id: str | None = None
    target: OneOrMore[str] = ()
    images: OneOrMore[RecipePath] = ()
    metadata: OneOrMore[RecipePath] = ()
    weight: str | NonNegativeFloat | None = None  # a column, or one weight for all these rows
    unknown: OneOrMore[Cell] | None = None  # None for that of [data], as with the next two
    votes: PositiveInt | str | None = None
    separator: str | None = Field(None, min_length=1)


class FoldSettings(Settings):
    k: int = Field(default=5, ge=2, le=MAX_FOLDS)
    seed: NonNegativeInt = 0
    group: str | Literal[False] | None = None  # False also keeps one from being looked for
    ungrouped: OneOrMore[Cell] | None = None
    group_overlaps: bool = False
    stratify: bool | OneOrMore[str] = True
    file: RecipePath | None = None


class Recipe(Settings):
    """Each kind of job says which models go in `base`, and adds its `stack` and `decide`."""

    data: DataSettings
    extra: dict[str, ExtraSettings] = Field(default_factory=dict)
    folds: FoldSettings = FoldSettings()
    base: dict[str, Any]

    @model_validator(mode="after")
    def _models_find_each_other(self) -> Self:
        trained = self.trained
        if self.extra and not trained:
            raise ValueError("[extra] rows only train, and no model here is trained; remove them")
        if self.data.helper_targets and not trained:
            raise ValueError("helper_targets only train, and no model here is trained; remove them")
        for name, model in trained.items():
            for teacher in model.pseudo_labels:
                if teacher in self.imported:
                    raise ValueError(
                        f"base.{name}.pseudo_labels: {teacher!r} is imported, and its test "
                        "predictions know every fold's labels; name a model that is trained here"
                    )
                if teacher not in trained:
                    hint = suggest(teacher, trained)
                    raise ValueError(f"base.{name}.pseudo_labels: no model {teacher!r}; {hint}")
            try:
                self.base[name] = model.linked(trained)
            except ValueError as error:
                raise ValueError(f"base.{name}.{error}") from error
        return self

    @property
    def trained(self) -> dict[str, TrainedModel]:
        return {name: base for name, base in self.base.items() if isinstance(base, TrainedModel)}

    @property
    def imported(self) -> dict[str, Any]:
        return {name: base for name, base in self.base.items() if isinstance(base, ImportedModel)}


def model_for(target: str) -> BeforeValidator:
    """Check a [base.NAME] table as the kind of model that it looks most like."""

    def check(given: Any, info: ValidationInfo) -> Settings:
        if not isinstance(given, dict):
            raise ValueError("each base model is a table of its own, as in [base.resnet]")
        return closest(kinds_for(target), given).model_validate(given, context=info.context)

    return BeforeValidator(check)


R = TypeVar("R", bound=Settings)


def read_toml(path: Path, overrides: Sequence[str] = (), text: str | None = None) -> dict[str, Any]:
    try:
        raw = tomllib.loads(text or path.read_text(encoding="utf-8-sig"))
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
