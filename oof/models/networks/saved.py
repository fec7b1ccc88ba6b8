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
    shares: Sequence[float]  # of each snapshot in the prediction
    head: Head

    @classmethod
    def describe(cls, s: NetworkSettings, head: Head, depth: int, shares: Sequence[float]) -> Self:
        batch_size = s.batch_size if s.epochs else BATCH_SIZE
        return cls(s.network, s.size, s.bands, depth, s.tta, batch_size, s.precision, shares, head)

    def combine(self, logits: Sequence[Array]) -> Array:
        """The fold's predictions from each snapshot's logits."""
        each = [self.head.decode(snapshot) for snapshot in logits]
        return np.average(each, axis=0, weights=self.shares).astype(np.float32)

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
        for folder, fold in zip(fold_folders, cards, strict=True):
            runs = (snapshots.open(snapshot_path(folder, n)) for n in range(len(fold.shares)))
            logits = [mean_over_views(run, pixels, fold.tta, fold.batch_size) for run in runs]
            predictions.append(fold.combine(logits))
        del pixels  # Windows cannot remove a file that is mapped
    return np.mean(predictions, axis=0)
