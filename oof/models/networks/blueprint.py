"""All that it takes to build a backbone."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from oof import plugins
from oof.models.networks.registry import KERAS, is_users
from oof.models.networks.settings import TrainingSettings
from oof.models.networks.weights import NORMALISATION

KERAS_METHOD = 2  # raise it when a model of keras.applications would give another result
Moments = tuple[tuple[float, ...], tuple[float, ...]]  # the mean and spread of each band


@dataclass(frozen=True)
class Blueprint:
    """Hashable, so that a worker keeps the model it built for as long as the blueprint holds."""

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
        )


def source_of(settings: TrainingSettings) -> str | None:
    """What builds the network, where that can change under the same name."""
    if settings.network.startswith(KERAS):
        return f"method {KERAS_METHOD}"
    return plugins.source_digest(settings.network) if is_users(settings.network) else None


def _moments(facts: dict[str, list[float]]) -> Moments | None:
    return (tuple(facts["mean"]), tuple(facts["std"])) if facts.get("mean") else None
