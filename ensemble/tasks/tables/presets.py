"""The base models that `init --preset` writes, planned from the data and the hardware."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from oof.devices import visible_gpus

PRESETS = ("fast", "best")


@dataclass(frozen=True)
class PresetBackbone:
    network: str
    stride: int  # each side of its input is a multiple of this
    smallest: int  # the side to which smaller images are enlarged
    on_cpu: int  # the largest side that a CPU is given
    on_gpu: int


# A self-supervised transformer and supervised ConvNets make different mistakes.
BACKBONES = {
    "dino": PresetBackbone("timm/vit_small_patch14_dinov2.lvd142m", 14, 70, 112, 336),
    "efficientnet": PresetBackbone("timm/efficientnet_b0.ra_in1k", 32, 96, 144, 320),
    "convnext": PresetBackbone("timm/convnext_tiny.fb_in22k_ft_in1k", 32, 64, 112, 288),
}
FAST_ON_CPU = ("dino", "efficientnet")
CLOSE_UP_PIXELS = 40e6  # of all training images: what a CPU's second look at them may cost
TUNING_ON_CPU = {"epochs": 2}  # of the last blocks, from cached activations
TUNING_ON_GPU = {"freeze": 0, "layer_decay": 0.75, "crop": 0.7}


@dataclass(frozen=True)
class Facts:
    """What a plan depends on. No label is among them."""

    images: int  # how many train
    image_size: tuple[int, int]  # the median height and width of the training images
    features: Sequence[str] = ()  # the metadata columns that are safe to learn from
    gpu: bool = field(default_factory=lambda: bool(visible_gpus()))


def plan_models(preset: str, facts: Facts) -> dict[str, dict[str, Any]]:
    """The recipe's [base.NAME] tables."""
    names = BACKBONES if facts.gpu or preset == "best" else FAST_ON_CPU
    models = {name: _frozen(BACKBONES[name], facts) for name in names}
    if preset == "best":
        models["dino"] |= {"epochs": 5, "tta": "hflip"}
        models["dino"] |= TUNING_ON_GPU if facts.gpu else TUNING_ON_CPU
        # A small set of large images can afford a frozen pass at a higher resolution.
        dino = BACKBONES["dino"]
        side = min(math.isqrt(int(CLOSE_UP_PIXELS / facts.images)), dino.on_gpu, _side(facts))
        if not facts.gpu and side > 1.4 * dino.on_cpu:
            models["dino_close_up"] = _frozen(replace(dino, on_cpu=int(side)), facts)
    models["kernel"] = {"kernel": "rbf", "embeddings": list(models)}
    if facts.features:
        models["metadata"] = {"estimator": "lightgbm", "features": list(facts.features)}
    return models


def _frozen(backbone: PresetBackbone, facts: Facts) -> dict[str, Any]:
    """At the images' own shape, with as many pixels as they have and the hardware allows."""
    largest = backbone.on_gpu if facts.gpu else backbone.on_cpu
    scale = min(max(_side(facts), backbone.smallest), largest) / _side(facts)
    height, width = (
        backbone.stride * max(round(min(length * scale, 4 * largest) / backbone.stride), 1)
        for length in facts.image_size
    )
    size = height if height == width else [height, width]
    return {"network": backbone.network, "size": size, "epochs": 0, "tta": "none"}


def _side(facts: Facts) -> float:
    """Of a square with the images' area."""
    return math.sqrt(math.prod(facts.image_size))
