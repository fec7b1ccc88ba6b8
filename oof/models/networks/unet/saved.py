"""A finished fold's folder, which predicts new images with nothing else at hand."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel

from oof.arrays import Array
from oof.models.networks.pixels import store_pixels
from oof.models.networks.saved import CARD, snapshot_path
from oof.models.networks.unet.batches import predicted_masks
from oof.models.networks.unet.canvas import Canvas
from oof.models.networks.unet.settings import UnetSettings
from oof.tables.masks import mean_masks, write_masks

Opener = Callable[[Path], Callable[[Array], Array]]  # from a snapshot to its forward pass


class UnetCard(BaseModel):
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
        (folder / CARD).write_text(self.model_dump_json(indent=1))

    def write_masks(
        self, out: Path, fold: Path, opener: Opener, pixels: Array, rows: Array, sizes: Array
    ) -> None:
        """The mean over the snapshots in `fold`, for these rows of the pixels."""
        with tempfile.TemporaryDirectory(dir=out.parent, prefix=".") as scratch:
            parts = [Path(scratch, str(cycle)) for cycle in range(self.cycles)]
            for cycle, part in enumerate(parts):
                run, pictures = opener(snapshot_path(fold, cycle)), (pixels[row] for row in rows)
                masks = predicted_masks(
                    run, pictures, sizes, self.canvas, self.tta, self.batch_size
                )
                write_masks(part, masks, sizes)
            write_masks(out, mean_masks(parts), sizes)


def predict(out: Path, folds: Sequence[Path], images: Sequence[Path], sizes: Array) -> None:
    """Write the mean masks of one U-Net's folds."""
    from oof.models.networks.engine.snapshots import Snapshots

    card = UnetCard.model_validate_json((folds[0] / CARD).read_bytes())
    snapshots, canvas = Snapshots(card.network, card.precision), card.canvas
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        file = Path(scratch, "pixels.npy")
        pixels = store_pixels(file, images, canvas.size, card.bands, card.channels, canvas.read)
        parts = [Path(scratch, str(number)) for number in range(len(folds))]
        for part, fold in zip(parts, folds, strict=True):
            card.write_masks(part, fold, snapshots.open, pixels, np.arange(len(images)), sizes)
        write_masks(out, mean_masks(parts), sizes)
        del pixels  # Windows cannot remove a file that is mapped
