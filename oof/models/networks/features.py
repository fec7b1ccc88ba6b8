"""The frozen backbone's features, computed once per image and view for every fold to use."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from oof.arrays import Array
from oof.models.networks.batches import mean_over_views
from oof.models.networks.blueprint import Blueprint
from oof.models.networks.pixels import Pixels
from oof.models.networks.settings import NetworkSettings

BATCH_SIZE = 16


def shard_rows(rows: int) -> list[range]:
    """Runs of rows that workers take one at a time."""
    count = 1 if rows < 512 else 4 if rows < 8192 else 16
    return [range(rows * n // count, rows * (n + 1) // count) for n in range(count)]


def write_features(
    out: Path,
    pixels: Path,
    statistics: Path,
    weights: Path,
    settings: NetworkSettings,
    rows: range,
    example: Path,
) -> None:
    from oof.models.networks.engine.backbones import frozen_backbone

    blueprint = Blueprint.read(settings, statistics, weights)
    pictures = map(Pixels([pixels]).with_bands(blueprint.shape[2], example).__getitem__, rows)
    model, widths = frozen_backbone(blueprint)
    features = mean_over_views(model.predict_on_batch, pictures, settings.tta, BATCH_SIZE)
    np.save(out / "features.npy", features)
    (out / "widths.json").write_text(json.dumps(widths))


class Features:
    """The shards, read as one table that stays on disk."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self.widths: list[int] = json.loads((folders[0] / "widths.json").read_text())
        self.shards = [np.load(folder / "features.npy", mmap_mode="r") for folder in folders]

    def take(self, sorted_rows: Array) -> Array:
        parts, start = [], 0
        for shard in self.shards:
            inside = sorted_rows[(start <= sorted_rows) & (sorted_rows < start + len(shard))]
            parts.append(shard[inside - start])
            start += len(shard)
        return np.concatenate(parts)
