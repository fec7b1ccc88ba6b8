"""A recipe's `[base.NAME]` table for a U-Net."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, model_validator

from oof.models.networks.registry import ARCHITECTURES, check_name, is_timm
from oof.models.networks.settings import TrainingSettings, one_of
from oof.models.unet.canvas import Canvas
from oof.settings import OneOrMore, Settings

PLAIN = "unet"
BOLDER = 6  # than a classifier's rate, as batch norm trains and the decoder is new
LOSSES = ("cross_entropy", "dice", "jaccard", "lovasz")
Losses = Annotated[OneOrMore[Annotated[str, one_of(*LOSSES)]], Field(min_length=1)]


class Phase(Settings):
    at: Annotated[float, Field(gt=0, lt=1)]  # the share of the epochs after which it begins
    loss: Losses


def _plain_or_backbone(network: str) -> str:
    if is_timm(network):
        raise ValueError(f"a U-Net's encoder is a Keras network, such as resnet34, not {network}")
    return network if network == PLAIN else check_name(network)


class UnetSettings(TrainingSettings):
    """docs/segmentation.md explains each key."""

    network: Annotated[str, AfterValidator(_plain_or_backbone)]
    fit: Annotated[str, one_of("resize", "pad")] = "resize"
    zoom: PositiveFloat = 1.0

    depth: Annotated[int, Field(ge=1, le=8)] = 4
    width: Annotated[int, Field(ge=1, le=512)] = 16
    convolutions: Annotated[int, Field(ge=1, le=8)] = 2
    dilation: PositiveInt = 1
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    classifier: bool = True

    epochs: PositiveInt = 20
    batch_size: PositiveInt = 16
    freeze: Annotated[int, Field(ge=0, le=5)] = 0
    batch_norm: Annotated[str, one_of("frozen", "train")] = "train"
    loss: Losses = ("cross_entropy", "lovasz")
    then: OneOrMore[Phase] = ()

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_a_unet(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if given.get("network") == PLAIN or given.get("weights") == "none":
            return {"weights": "none"} | given
        known = ARCHITECTURES.get(str(given.get("network")))
        if known and not known.hub and "weights" not in given:
            return {"weights": "none"} | given
        usual = known and given.get("weights", "imagenet") in ("imagenet", known.hub)
        rate = known.learning_rate if known and usual else 1e-4
        return {"learning_rate": round(BOLDER * rate, 9)} | given

    @model_validator(mode="after")
    def _shape_is_possible(self) -> Self:
        if self.network == PLAIN and self.pretrained:
            raise ValueError("a plain U-Net has no published weights; leave out `weights`")
        if self.network == PLAIN and self.batch_norm == "frozen":
            raise ValueError("a plain U-Net has no backbone to freeze; leave out `batch_norm`")
        if min(self.size) < 2**self.depth:
            raise ValueError(f"a depth of {self.depth} needs a size of {2**self.depth} or more")
        if self.zoom != 1 and self.fit != "pad":
            raise ValueError('zoom comes before padding; set fit = "pad", or remove it')
        return self

    @property
    def canvas(self) -> Canvas:
        return Canvas(self.size, self.fit, self.zoom)

    def losses_in(self, epoch: int) -> tuple[str, ...]:
        """The losses that are summed in this epoch, counted from 0."""
        begun = [phase for phase in self.then if (epoch + 0.5) / self.epochs > phase.at]
        return max(begun, key=lambda phase: phase.at).loss if begun else self.loss
