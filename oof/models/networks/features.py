"""The frozen backbone's work, done once per image and view for every fold to use."""

import json
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from oof.arrays import Array, start_npy
from oof.errors import OutfoldError
from oof.models.networks.batches import mean_over_views, over_views
from oof.models.networks.engines import Forward, engine_for
from oof.models.networks.hardware import naming_batch_size
from oof.models.networks.pixels import Pixels, StoredRows
from oof.models.networks.settings import NetworkSettings
from oof.models.networks.spec import BackboneSpec
from oof.models.networks.views import VIEWS
from oof.models.samples import Samples

ACTIVATIONS = "activations.npy"
DISK_SHARE = 0.5  # of the free space, which activations may take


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
    will_train: bool,
) -> None:
    """Pooled features, and where the disk allows, the output of the layers that stay frozen."""
    engine, spec = engine_for(settings.network), BackboneSpec.read(settings, statistics, weights)
    if will_train:
        engine.require_gpu_if_any()
    pictures = Pixels([pixels]).with_bands(spec.shape[2], example)
    features: list[Array] = []
    views = VIEWS[settings.cached_views]
    averaged = [views.index(view) for view in VIEWS[settings.tta]]
    (out / ACTIVATIONS).unlink(missing_ok=True)

    with ExitStack() as open_file, naming_batch_size(settings.network, settings.frozen_batch_size):
        run, widths = engine.frozen_backbone(spec, settings.cached_stages)
        stream, own = None, map(pictures.__getitem__, rows)
        for output in over_views(run, own, settings.cached_views, settings.frozen_batch_size):
            if not np.isfinite(output).all():  # some networks overflow in float16
                raise OutfoldError(
                    f"{settings.network}: its features are not finite; set precision = "
                    '"bfloat16" or "float32", or check `weights`'
                )
            activations = output[:, sum(widths) :].astype(np.float16)
            to_come = activations.nbytes * (len(pictures) - rows.start)
            if not features and 0 < to_come < DISK_SHARE * shutil.disk_usage(out).free:
                stream = open_file.enter_context((out / ACTIVATIONS).open("wb"))
                start_npy(stream, np.float16, (len(rows), *activations.shape))
            if stream:
                stream.write(activations.tobytes())
            features.append(output[averaged, : sum(widths)].mean(axis=0))
    np.save(out / "features.npy", np.stack(features))
    (out / "widths.json").write_text(json.dumps(widths))


class FrozenFeatures(StoredRows):
    """The pooled features of each stage, averaged over the views."""

    def __init__(self, folders: Sequence[Path]) -> None:
        super().__init__(folders, "features.npy")
        self.widths: list[int] = json.loads((folders[0] / "widths.json").read_text())

    def take(self, positions: Array) -> Array:
        return np.stack([self[position] for position in positions])


class NetworkInputs:
    """What a trainer or snapshot is fed: cached activations if there are any, or else pictures."""

    def __init__(self, samples: Samples, settings: NetworkSettings, bands: int) -> None:
        self.pixels = Pixels(samples.prepared["pixels"]).with_bands(bands, samples.images[0])
        folders = samples.prepared.get("features", ())
        self.cached = bool(folders) and all((each / ACTIVATIONS).exists() for each in folders)
        self._activations = StoredRows(folders if self.cached else (), ACTIVATIONS)
        self._views = VIEWS[settings.cached_views]

    def activations(self, position: int, view: int) -> Array:
        return self._activations[position][self._views.index(view)]

    def logits(self, run: Forward, positions: Array, tta: str, batch_size: int) -> Array:
        """For each position, the mean over its views."""
        if not self.cached:
            return mean_over_views(run, map(self.pixels.__getitem__, positions), tta, batch_size)
        outputs = over_views(run, positions.tolist(), tta, batch_size, self.activations)
        return np.stack([views.mean(axis=0) for views in outputs])
