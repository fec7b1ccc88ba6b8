"""A recipe's `[base.NAME]` table for a network."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from oof.errors import suggest
from oof.models.base import TrainedModel
from oof.models.networks.registry import ARCHITECTURES, KERAS, check_name, is_timm, is_users
from oof.models.networks.resizing import READERS
from oof.models.networks.schedules import SCHEDULES
from oof.models.networks.views import VIEWS
from oof.settings import OneOrMore, RecipePath

WEIGHT_FILES = (".safetensors", ".h5", ".keras")
LOSSES = ("cross_entropy", "focal", "soft_fbeta")
REGRESSION_LOSSES = ("squared", "huber")


def one_of(*names: str) -> AfterValidator:
    def check(name: str) -> str:
        if name not in names:
            raise ValueError(f"unknown name {name!r}; {suggest(name, names)}")
        return name

    return AfterValidator(check)


def _known_or_own_loss(name: str) -> str:
    return name if is_users(name) else one_of(*LOSSES, *REGRESSION_LOSSES).func(name)  # type: ignore[call-arg]


def _as_pair(size: Any) -> Any:
    return size if isinstance(size, list | tuple) else (size, size)


Side = Annotated[int, Field(gt=0, le=4096)]
Share = Annotated[float, Field(ge=0, lt=1)]
Symmetry = Annotated[str, one_of(*VIEWS)]


class TrainingSettings(TrainedModel):
    """The keys that classifiers and U-Nets share."""

    network: Annotated[str, AfterValidator(check_name)]
    size: Annotated[tuple[Side, Side], BeforeValidator(_as_pair)] = (224, 224)
    weights: Path | str = "imagenet"
    mean: OneOrMore[float] | None = None
    std: OneOrMore[PositiveFloat] | None = None
    bands: Annotated[OneOrMore[NonNegativeInt], Field(min_length=1)] | None = None

    augment: Symmetry = "hflip"
    tta: Symmetry = "hflip"
    crop: Annotated[float, Field(gt=0, le=1)] = 0.7
    shift: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    tilt: Annotated[float, Field(ge=0, le=180)] = 0.0
    brightness: Share = 0.0
    colour: Share = 0.0

    epochs: NonNegativeInt = 5
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat | None = 1e-4  # None for timm: by the size of its kernels
    weight_decay: Annotated[float, Field(ge=0)] = 0.01
    schedule: Annotated[str, one_of(*SCHEDULES)] = "cosine"
    cycles: PositiveInt = 1
    ema: Share = 0.0
    patience: PositiveInt | None = None
    freeze: Annotated[int, Field(ge=0, le=5)] = 2
    batch_norm: Annotated[str, one_of("frozen", "train")] = "frozen"
    precision: Annotated[str, one_of("auto", "float32", "bfloat16", "float16")] = "auto"
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0

    @model_validator(mode="before")
    @classmethod
    def _defaults_that_depend_on_other_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        # Naming the views for one use must not leave mirroring on for the other.
        views = str(given.get("augment", given.get("tta")))
        defaults: dict[str, Any] = {"augment": views, "tta": views} if views in VIEWS else {}
        if views == "none":
            defaults["crop"] = 1.0
        if is_users(str(given.get("network"))):
            defaults["freeze"] = 0
        if is_timm(str(given.get("network"))):  # what lets the frozen layers' output be cached
            defaults |= {"freeze": 4, "crop": 1.0, "epochs": 3, "learning_rate": None}
        known = ARCHITECTURES.get(str(given.get("network")))
        if known and given.get("weights", "imagenet") in ("imagenet", known.hub):
            defaults["learning_rate"] = known.learning_rate
        if given.get("weights") == "none" or (known and not known.hub and "weights" not in given):
            defaults |= {"weights": "none", "freeze": 0, "batch_norm": "train"}
            defaults |= {"epochs": 20, "learning_rate": 2e-3}
        return defaults | given

    @field_validator("weights", mode="plain")
    @classmethod
    def _file_or_hub(cls, weights: Any, info: ValidationInfo) -> Path | str:
        if str(weights).endswith(WEIGHT_FILES):
            return TypeAdapter(RecipePath).validate_python(weights, context=info.context)
        if not re.fullmatch(r"imagenet|none|\w[\w.-]*/[\w.-]+(@\S+)?", str(weights)):
            raise ValueError(
                f'{weights!r} is not "imagenet", "none", a hub name like "timm/resnet18.tv_in1k", '
                f"or a file ending in {' or '.join(WEIGHT_FILES)}"
            )
        return str(weights)

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        known = ARCHITECTURES.get(self.network)
        if known and min(self.size) < known.least_size:
            raise ValueError(f"{self.network} needs a size of {known.least_size} or more")
        if "d4" in (self.augment, self.tta) and self.size[0] != self.size[1]:
            raise ValueError('quarter turns ("d4") need a square size; use "flips"')
        if self.cycles > max(self.epochs, 1):
            raise ValueError(f"{self.cycles} cycles need at least as many epochs")
        if not self.pretrained and (not self.epochs or self.freeze):
            raise ValueError("a network without weights needs epochs above 0, and freeze = 0")
        if self.freeze and is_users(self.network):
            raise ValueError("`freeze` cannot find your network's stages; set `trainable` in it")
        if (self.mean is None) != (self.std is None):
            raise ValueError("give both mean and std, or neither")
        from_timm = self.weights not in ("imagenet", "none") and (
            isinstance(self.weights, str) or self.weights.suffix == ".safetensors"
        )
        if known and not known.hub and (from_timm or self.weights == "imagenet"):
            raise ValueError(f"{self.network} has no published weights; leave out `weights`")
        if is_timm(self.network) and isinstance(self.weights, Path) and not from_timm:
            raise ValueError(f"{self.network} takes weights from a .safetensors file")
        if from_timm and (is_users(self.network) or self.network.startswith(KERAS)):
            raise ValueError(f"{self.network} takes weights from a Keras file, not timm's")
        return self

    @property
    def pretrained(self) -> bool:
        return self.weights != "none"

    def code(self) -> Sequence[str]:
        return [self.network] if is_users(self.network) else []

    def key_inputs(self) -> dict[str, object]:
        """The weights count through their stage."""
        return {key: value for key, value in super().key_inputs().items() if key != "weights"}


class NetworkSettings(TrainingSettings):
    """docs/networks.md explains each key."""

    exclusive: Annotated[tuple[str, ...], Field(min_length=2)] | None = None
    fit: Annotated[str, one_of(*READERS)] = "resize"
    loss: OneOrMore[Annotated[str, AfterValidator(_known_or_own_loss)]] = ()
    beta: PositiveFloat = 2.0
    gamma: Annotated[float, Field(ge=0)] = 2.0
    label_smoothing: Share = 0.0
    mixup: Annotated[float, Field(ge=0)] = 0.0
    cutmix: Annotated[float, Field(ge=0)] = 0.0
    balance: Annotated[float, Field(ge=0, le=1)] = 0.0
    transform: str | None = None
    layer_decay: Annotated[float, Field(gt=0, le=1)] = 1.0
    frozen_share: Share | None = None

    @model_validator(mode="after")
    def _stages_can_be_found(self) -> Self:
        if self.layer_decay < 1 and is_users(self.network):
            raise ValueError("`layer_decay` cannot find your network's stages; remove it")
        return self

    def code(self) -> Sequence[str]:
        return [*super().code(), *filter(is_users, self.loss), *filter(None, [self.transform])]

    @property
    def changes_pixels(self) -> bool:
        """Whether training shows more than the plain views, so that no cache can stand for it."""
        moves = (self.crop < 1, self.shift, self.tilt, self.brightness, self.colour)
        return any((*moves, self.mixup, self.cutmix, self.transform))

    @property
    def cached_stages(self) -> int:
        """How many stages run once for all folds, to feed the layers that are fine-tuned."""
        return self.freeze if self.epochs and is_timm(self.network) else 0

    @property
    def cached_views(self) -> str:
        """The smallest set of views that holds all that the frozen layers must run on."""
        wanted = set(VIEWS[self.tta])
        if self.cached_stages and not self.changes_pixels:
            wanted |= set(VIEWS[self.augment])
        return next(name for name, views in VIEWS.items() if wanted <= set(views))

    @property
    def frozen_batch_size(self) -> int:
        return min(self.batch_size, 16)  # larger ones fall out of a processor's cache
