"""A finished fold's folder, and its predictions."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np

from oof.arrays import Array
from oof.errors import OutfoldError
from oof.models.networks.batches import mean_over_views
from oof.models.networks.features import FrozenFeatures
from oof.models.networks.heads import Head
from oof.models.networks.pixels import Pixels
from oof.models.networks.probe import Probe
from oof.models.networks.settings import NetworkSettings
from oof.models.samples import Samples

CARD, PROBE = "network.json", "probe.npz"
CHUNK = 4096  # rows of features in memory at a time


@dataclass(frozen=True)
class Card:
    """How to feed the snapshots and read their logits."""

    network: str
    size: tuple[int, int]
    bands: tuple[int, ...] | None
    depth: int  # bands that the network takes
    tta: str
    batch_size: int
    precision: str
    shares: Sequence[float]  # of each snapshot in the prediction
    head: Head
    frozen_share: float = 0  # of the linear head on the frozen features

    @classmethod
    def describe(cls, s: NetworkSettings, head: Head, depth: int, frozen_share: float) -> Self:
        shares = [(1 - frozen_share) / s.cycles] * s.cycles if s.epochs else []
        feeding = (s.size, s.bands, depth, s.tta, s.batch_size, s.precision)
        return cls(s.network, *feeding, shares, head, frozen_share)

    def write(self, folder: Path) -> None:
        (folder / CARD).write_text(json.dumps(asdict(self), indent=1))

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            fields = json.loads((folder / CARD).read_text())
            return cls(**fields | {"size": tuple(fields["size"]), "head": Head(**fields["head"])})
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise OutfoldError(
                f"{folder / CARD}: missing or damaged; export the model again"
            ) from error


def snapshot_path(folder: Path, number: int) -> Path:
    return folder / f"snapshot-{number}.keras"


def predict_network(fitted: Path, samples: Samples) -> Array:
    """(samples, labels): the weighted mean of the snapshots and the frozen head."""
    card, logits = Card.read(fitted), []
    for number in range(len(card.shares)):
        from oof.models.networks.engine.snapshots import open_snapshot

        pixels = Pixels(samples.prepared["pixels"]).with_bands(card.depth, samples.images[0])
        run = open_snapshot(snapshot_path(fitted, number), card.network, card.precision)
        pictures = (pixels[position] for position in samples.positions)
        logits.append(mean_over_views(run, pictures, card.tta, card.batch_size))
    if card.frozen_share:
        probe, features = Probe.load(fitted / PROBE), FrozenFeatures(samples.prepared["features"])
        chunks = np.split(samples.positions, range(CHUNK, len(samples), CHUNK))
        logits.append(np.concatenate([probe.logits(features.take(rows)) for rows in chunks]))
    shares = [*card.shares, card.frozen_share][: len(logits)]
    return np.average(list(map(card.head.decode, logits)), axis=0, weights=shares)
