"""Rough times on one CPU core, from which the runner shares out cores and `--dry-run` adds up."""

import math
import re

from oof.models.networks.settings import TrainingSettings

# Microseconds per pixel of a forward pass. The first pattern that is found in a name counts.
SPEEDS = {
    r"^tiny_|/test_": 0.1,
    r"(?i)mobilenet": 0.25,
    r"(?i)efficientnet_?b[01]": 0.5,
    r"resnet18|vit_tiny": 0.8,
    r"resnet34|inception|densenet|^unet": 1.5,
    r"resnet101|resnet152|vgg": 5.0,
    r"(?i)base": 10.0,
    r"(?i)large": 30.0,
    r"": 2.5,
}
TRAINED_SHARE = (1.0, 0.9, 0.7, 0.5, 0.28, 0.0)  # of the work that follows each `freeze`


def forward_seconds(settings: TrainingSettings, pictures: float, from_stage: int = 0) -> float:
    speed = next(speed for name, speed in SPEEDS.items() if re.search(name, settings.network))
    return pictures * math.prod(settings.size) * speed * TRAINED_SHARE[from_stage] / 1e6


def training_seconds(settings: TrainingSettings, rows: int, cached_stages: int = 0) -> float:
    """The backward pass costs twice the forward one, and stops at the frozen stages."""
    pictures = rows * settings.epochs
    backward = 2 * forward_seconds(settings, pictures, settings.freeze)
    return forward_seconds(settings, pictures, cached_stages) + backward
