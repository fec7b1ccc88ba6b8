"""A finished fold's folder, and its masks."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from oof.arrays import Array
from oof.models.networks.engines import snapshot_path
from oof.models.networks.pixels import Pixels
from oof.models.networks.saved import DESCRIPTION
from oof.models.samples import Samples
from oof.models.unet.batches import predicted_masks
from oof.models.unet.canvas import Canvas
from oof.models.unet.settings import UnetSettings
from oof.tables.masks import mean_masks, write_masks


class SavedUnet(BaseModel):
    """How to feed the snapshots, which give probabilities."""

    network: str
    canvas: Canvas
    bands: tuple[int, ...] | None
    channels: int
    tta: str
    batch_size: int
    precision: str
    cycles: int

    @classmethod
    def describe(cls, settings: UnetSettings, channels: int) -> Self:
        return cls(**settings.model_dump(), canvas=settings.canvas, channels=channels)

    def write(self, folder: Path) -> None:
        (folder / DESCRIPTION).write_text(self.model_dump_json(indent=1))


def predict_masks(fitted: Path, samples: Samples) -> Iterator[Array]:
    """The mean over the snapshots, each of which goes through all the images in turn."""
    from oof.models.networks.keras_engine.snapshots import open_snapshot

    saved, sizes = (
        SavedUnet.model_validate_json((fitted / DESCRIPTION).read_bytes()),
        samples.mask_sizes,
    )
    pixels = Pixels(samples.prepared["pixels"]).with_bands(saved.channels, samples.images[0])
    assert sizes is not None

    def masks(cycle: int) -> Iterator[Array]:
        path = snapshot_path(fitted, cycle, saved.network)
        run = open_snapshot(path, saved.network, saved.precision)
        pictures = (pixels[position] for position in samples.positions)
        return predicted_masks(run, pictures, sizes, saved.canvas, saved.tta, saved.batch_size)

    if saved.cycles == 1:
        yield from masks(0)
        return
    with tempfile.TemporaryDirectory() as scratch:
        parts = [Path(scratch, str(cycle)) for cycle in range(saved.cycles)]
        for cycle, part in enumerate(parts):
            write_masks(part, masks(cycle), sizes)
        yield from mean_masks(parts)
