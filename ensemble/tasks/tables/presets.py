"""The base models that `init --preset` writes, planned from the data and the hardware."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from oof.devices import visible_gpus

PRESETS = ("fast", "best")


@dataclass(frozen=True)
class Backbone:
    network: str
    stride: int  # each side of its input is a multiple of this
    smallest: int  # the side to which smaller images are enlarged
    on_cpu: int  # the largest side that a CPU is given
    on_gpu: int


# A self-supervised transformer and supervised ConvNets make different mistakes.
BACKBONES = {
    "dino": Backbone("timm/vit_small_patch14_dinov2.lvd142m", 14, 70, 112, 336),
    "efficientnet": Backbone("timm/efficientnet_b0.ra_in1k", 32, 96, 144, 320),
    "convnext": Backbone("timm/convnext_tiny.fb_in22k_ft_in1k", 32, 64, 112, 288),
}
FAST_ON_CPU = ("dino", "efficientnet")


@dataclass(frozen=True)
class Facts:
    """What a plan depends on. No label is among them."""

    task: str
    rows: int
    labels: int  # how many classes, tags or numbers
    image_size: tuple[int, int]  # the median height and width of the training images
    features: Sequence[str] = ()  # the metadata columns that are safe to learn from
    groups: int | None = None
    gpu: bool = field(default_factory=lambda: bool(visible_gpus()))


def plan_models(preset: str, facts: Facts) -> dict[str, dict[str, Any]]:
    """The recipe's [base.NAME] tables."""
    frozen = list(BACKBONES if facts.gpu or preset == "best" else FAST_ON_CPU)
    models = {name: _network(name, facts) | {"epochs": 0, "tta": "none"} for name in frozen}
    models["kernel"] = {"kernel": "rbf", "embeddings": frozen}
    if facts.features:
        models["metadata"] = {"estimator": "lightgbm", "features": list(facts.features)}
    if preset == "best":
        models["dino_tuned"] = _network("dino", facts)
    return models


def _network(name: str, facts: Facts) -> dict[str, Any]:
    return {"network": BACKBONES[name].network, "size": _size(BACKBONES[name], facts)}


def _size(backbone: Backbone, facts: Facts) -> int | list[int]:
    """The images' own shape, with as many pixels as they have and the hardware allows."""
    side = math.sqrt(math.prod(facts.image_size))
    wanted = min(max(side, backbone.smallest), backbone.on_gpu if facts.gpu else backbone.on_cpu)
    height, width = (
        backbone.stride * max(round(length * wanted / side / backbone.stride), 1)
        for length in facts.image_size
    )
    return height if height == width else [height, width]
