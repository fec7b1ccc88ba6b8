"""The frozen backbone's features, computed once per image and view for every fold to use."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from oof.arrays import Array
from oof.models.networks.batches import mean_over_views
from oof.models.networks.pixels import Pixels
from oof.models.networks.registry import is_timm
from oof.models.networks.settings import NetworkSettings
from oof.models.networks.spec import BackboneSpec

BATCH_SIZE = 16


def shard_rows(rows: int) -> list[range]:
    """Runs of rows that workers take one at a time."""
    count = min(max(rows // 256, 1), 32)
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
    if is_timm(settings.network):
        from oof.models.networks.timm_engine.backbone import frozen_backbone
    else:
        from oof.models.networks.engine.backbones import frozen_backbone  # type: ignore[assignment]

    spec = BackboneSpec.read(settings, statistics, weights)
    pictures = map(Pixels([pixels]).with_bands(spec.shape[2], example).__getitem__, rows)
    run, widths = frozen_backbone(spec)
    features = mean_over_views(
        getattr(run, "predict_on_batch", run), pictures, settings.tta, BATCH_SIZE
    )
    np.save(out / "features.npy", features)
    (out / "widths.json").write_text(json.dumps(widths))


class FrozenFeatures:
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
