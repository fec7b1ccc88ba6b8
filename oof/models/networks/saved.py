"""A finished fold's folder, which predicts new images with nothing else at hand."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np

from oof.arrays import Array
from oof.errors import OutfoldError
from oof.models.networks.batches import mean_over_views
from oof.models.networks.features import BATCH_SIZE
from oof.models.networks.heads import Head
from oof.models.networks.pixels import store_pixels
from oof.models.networks.settings import NetworkSettings

CARD = "network.json"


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
    snapshots: int
    head: Head

    @classmethod
    def describe(cls, s: NetworkSettings, head: Head, depth: int, snapshots: int) -> Self:
        batch_size = s.batch_size if s.epochs else BATCH_SIZE
        return cls(
            s.network, s.size, s.bands, depth, s.tta, batch_size, s.precision, snapshots, head
        )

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


def predict(fold_folders: Sequence[Path], images: Sequence[Path]) -> Array:
    """The mean prediction of one network's folds, as (images, labels)."""
    cards = [Card.read(folder) for folder in fold_folders]
    card = cards[0]
    if not images:
        return np.empty((0, len(card.head.labels)), np.float32)
    from oof.models.networks.engine.snapshots import Snapshots

    snapshots = Snapshots(card.network, card.precision)
    with tempfile.TemporaryDirectory() as scratch:
        pixels = store_pixels(
            Path(scratch) / "pixels.npy", images, card.size, card.bands, card.depth
        )
        predictions = []
        for folder, each in zip(fold_folders, cards, strict=True):
            for number in range(each.snapshots):
                run = snapshots.open(snapshot_path(folder, number))
                logits = mean_over_views(run, pixels, card.tta, card.batch_size)
                predictions.append(each.head.decode(logits))
        del pixels  # Windows cannot remove a file that is mapped
    return np.mean(predictions, axis=0)
