"""All that it takes to build a backbone."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from oof import plugins
from oof.arrays import Array
from oof.errors import OutfoldError
from oof.models.networks.registry import IMAGENET_MEAN, IMAGENET_STD, KERAS, is_users
from oof.models.networks.settings import TrainingSettings
from oof.models.networks.weights import NORMALISATION
from oof.models.samples import Samples

KERAS_METHOD = 2  # raise it when a model of keras.applications would give another result
Moments = tuple[tuple[float, ...], tuple[float, ...]]  # the mean and spread of each band


@dataclass(frozen=True)
class BackboneSpec:
    """Hashable, so that a worker keeps the model it built for as long as this stays the same."""

    network: str
    source: str | None  # as `source_of` gives it
    shape: tuple[int, int, int]
    pretrained: bool
    weights: Path | None
    asked: Moments | None  # the recipe's normalisation, which overrules the next two
    expected: Moments | None  # the weights' normalisation
    measured: Moments | None  # that of images which are not 8-bit colour
    precision: str
    seed: int
    own_weights: bool = False  # the recipe names them, so they may not fit the network

    @classmethod
    def read(cls, settings: TrainingSettings, statistics: Path, weights: Path) -> Self:
        """From the settings, and the folders of the statistics and weights stages."""
        facts = json.loads((statistics / "pixels.json").read_text())
        return cls(
            network=settings.network,
            source=source_of(settings),
            shape=tuple(facts["shape"]),
            pretrained=settings.pretrained,
            weights=next(weights.glob("weights.*"), None),
            asked=_moments(settings.model_dump(include={"mean", "std"})),
            expected=_moments(json.loads((weights / NORMALISATION).read_text())),
            measured=_moments(facts),
            precision=settings.precision,
            seed=settings.seed,
            own_weights=settings.weights != "imagenet",
        )

    @classmethod
    def of(cls, settings: TrainingSettings, samples: Samples) -> Self:
        return cls.read(settings, samples.folder("statistics"), samples.folder("weights"))

    def scaling(self, expected: Moments, scales_itself: bool = False) -> tuple[Array, Array]:
        """The scale and offset of each band that take pixels in 0..1 to what the weights expect."""
        bands, asked = self.shape[2], self.asked
        if asked and {len(values) for values in asked} - {1, bands}:
            raise OutfoldError(f"mean and std need one number, or one for each of {bands} bands")
        overruled = None if scales_itself else asked
        mean, std = (np.resize(each, bands) for each in (overruled or expected))
        gain, shift = np.ones(bands), np.zeros(bands)
        if not overruled and (found := asked or self.measured):
            # Give each band the brightness and contrast of a photograph.
            gain = np.mean(IMAGENET_STD) / np.resize(found[1], bands)
            shift = np.mean(IMAGENET_MEAN) - gain * np.resize(found[0], bands)
        return gain / std, (shift - mean) / std


def source_of(settings: TrainingSettings) -> str | None:
    """What builds the network, where that can change under the same name."""
    if settings.network.startswith(KERAS):
        return f"method {KERAS_METHOD}"
    return plugins.source_digest(settings.network) if is_users(settings.network) else None


def _moments(facts: dict[str, list[float]]) -> Moments | None:
    return (tuple(facts["mean"]), tuple(facts["std"])) if facts.get("mean") else None
