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


# A self-supervised transformer and a supervised ConvNet make different mistakes.
BACKBONES = {
    "dino": Backbone("timm/vit_small_patch14_dinov2.lvd142m", 14, 70, 112, 336),
    "convnext": Backbone("timm/convnext_tiny.fb_in22k_ft_in1k", 32, 64, 112, 288),
}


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
    models: dict[str, dict[str, Any]] = {
        name: {"network": b.network, "size": _size(b, facts), "epochs": 0, "tta": "none"}
        for name, b in BACKBONES.items()
    }
    kernel = "sklearn.svm:SVR" if facts.task == "regression" else "sklearn.svm:SVC"
    models["svm"] = {"estimator": kernel, "embeddings": list(BACKBONES)}
    if facts.features:
        models["metadata"] = {"estimator": "lightgbm", "features": list(facts.features)}
    if preset == "best":
        dino = BACKBONES["dino"]
        models["dino_tuned"] = {"network": dino.network, "size": _size(dino, facts)}
    return models


def _size(backbone: Backbone, facts: Facts) -> int | list[int]:
    """The images' own shape, with as many pixels as they have and the hardware allows."""
    side = math.sqrt(math.prod(facts.image_size))
    wanted = min(max(side, backbone.smallest), backbone.on_gpu if facts.gpu else backbone.on_cpu)
    height, width = (
        backbone.stride * max(round(length * wanted / side / backbone.stride), 1)
        for length in facts.image_size
    )
    return height if height == width else [height, width]
