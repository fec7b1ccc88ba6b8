"""Networks by name: timm's, Keras's, a user's, and the Keras networks that are built in."""

import re
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from oof.errors import suggest

ENGINE = "oof.models.networks.keras_engine"
KERAS, TIMM = "keras.applications.", "timm/"
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Architecture:
    builder: str  # module:function in the engine
    hub: str | None = None  # where its ImageNet weights are
    least_size: int = 32
    mean: tuple[float, ...] = IMAGENET_MEAN  # for weights that bring none
    std: tuple[float, ...] = IMAGENET_STD
    learning_rate: float = 1e-4


def _resnet(name: str) -> Architecture:
    """The a1 kernels are about eight times the size of torchvision's, and take larger steps."""
    return Architecture(f"resnet:{name}", f"timm/{name}.a1_in1k", learning_rate=5e-4)


ARCHITECTURES = {
    "vgg16": Architecture("applications:vgg16", "timm/vgg16.tv_in1k"),
    "vgg19": Architecture("applications:vgg19", "timm/vgg19.tv_in1k"),
    "resnet18": _resnet("resnet18"),
    "resnet34": _resnet("resnet34"),
    "resnet50": _resnet("resnet50"),
    "resnet101": _resnet("resnet101"),
    "resnet152": _resnet("resnet152"),
    "inception_v3": Architecture(
        "applications:inception_v3", "timm/inception_v3.tv_in1k", 75, (0.5,) * 3, (0.5,) * 3
    ),
    "densenet121": Architecture("applications:densenet121", "timm/densenet121.tv_in1k"),
    "tiny_vgg": Architecture("tiny:vgg", least_size=8),
    "tiny_resnet": Architecture("tiny:resnet", least_size=8),
    "tiny_inception": Architecture("tiny:inception", least_size=8),
}


def is_users(network: str) -> bool:
    return ":" in network


def is_timm(network: str) -> bool:
    return network.startswith(TIMM)


def framework_of(network: str) -> str:
    """The slow import that runs it."""
    return "timm" if is_timm(network) else "keras"


def check_name(network: str) -> str:
    if is_timm(network):
        if not find_spec("timm"):
            raise ValueError(f"{network} needs timm; install outfold[timm]")
        if not re.fullmatch(r"\w[\w.-]*", network.removeprefix(TIMM)):
            raise ValueError(f"{network!r} is no name of timm's; write timm/NAME.TAG")
    elif network.startswith(KERAS):
        known = [KERAS + name for name in _keras_applications()]
        if known and network not in known:
            raise ValueError(f"unknown network {network!r}; {suggest(network, known)}")
    elif network not in ARCHITECTURES and not is_users(network):
        raise ValueError(
            f"unknown network {network!r} (others are written {TIMM}NAME, {KERAS}Name or "
            "module:function); " + suggest(network, ARCHITECTURES)
        )
    return network


def _keras_applications() -> list[str]:
    """Read from Keras's source, because importing it takes seconds."""
    spec = find_spec("keras")
    index = Path(spec.origin).parent / "applications/__init__.py" if spec and spec.origin else None
    return re.findall(r" as ([A-Z]\w+)", index.read_text()) if index and index.is_file() else []
