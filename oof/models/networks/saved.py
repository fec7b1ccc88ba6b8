"""A finished fold's folder, and its predictions."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from oof.arrays import Array
from oof.errors import OutfoldError
from oof.models.networks.engines import engine_for, snapshot_path
from oof.models.networks.features import FrozenFeatures, NetworkInputs
from oof.models.networks.heads import Head
from oof.models.networks.probe import Probe
from oof.models.networks.settings import NetworkSettings
from oof.models.networks.spec import BackboneSpec
from oof.models.samples import Samples

DESCRIPTION, PROBE = "network.json", "probe.npz"
CHUNK = 4096  # rows of features in memory at a time


@dataclass(frozen=True)
class SavedNetwork:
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
        (folder / DESCRIPTION).write_text(json.dumps(asdict(self), indent=1))

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            fields = json.loads((folder / DESCRIPTION).read_text())
            return cls(**fields | {"size": tuple(fields["size"]), "head": Head(**fields["head"])})
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise OutfoldError(
                f"{folder / DESCRIPTION}: missing or damaged; export the model again"
            ) from error


def predict_network(fitted: Path, settings: NetworkSettings, samples: Samples) -> Array:
    """(samples, labels): the weighted mean of the snapshots and the frozen head."""
    saved, logits = SavedNetwork.read(fitted), []
    settings = settings.model_copy(update={"precision": saved.precision})
    for number in range(len(saved.shares)):
        inputs = NetworkInputs(samples, settings, saved.depth)
        path, spec = (
            snapshot_path(fitted, number, saved.network),
            partial(BackboneSpec.of, settings),
        )
        run = engine_for(saved.network).open_classifier(path, settings, partial(spec, samples))
        logits.append(inputs.logits(run, samples.positions, saved.tta, saved.batch_size))
    if saved.frozen_share:
        probe, features = Probe.load(fitted / PROBE), FrozenFeatures(samples.prepared["features"])
        chunks = np.split(samples.positions, range(CHUNK, len(samples), CHUNK))
        logits.append(np.concatenate([probe.logits(features.take(rows)) for rows in chunks]))
    shares = [*saved.shares, saved.frozen_share][: len(logits)]
    return np.average(list(map(saved.head.decode, logits)), axis=0, weights=shares)
