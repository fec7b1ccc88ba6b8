"""One fold of one U-Net: its training, and its masks for the held-out and the test images."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from oof.arrays import Array
from oof.data.masks import Masks
from oof.metrics.masks import iou
from oof.models.networks.blueprint import Blueprint
from oof.models.networks.pixels import open_pixels
from oof.models.networks.training import Rows, Training, close_fold
from oof.models.networks.unet.batches import predicted_masks, training_batches
from oof.models.networks.unet.saved import UnetCard
from oof.models.networks.unet.settings import UnetSettings
from oof.tables.masks import TOP

if TYPE_CHECKING:
    from oof.models.networks.unet.engine.learner import UnetLearner


@dataclass(frozen=True)
class Fold:
    title: str
    settings: UnetSettings
    inside: Array  # for each row of the truth, whether this fold trains on it
    masks: Masks  # of those rows alone, as are the groups
    groups: Array
    sizes: Array  # of every training image, and then of every test image


@dataclass(frozen=True)
class UnetTraining(Training):
    """The `y` of its rows are positions in `masks`."""

    learner: "UnetLearner"
    settings: UnetSettings
    masks: Masks

    def batches(self, epoch: int) -> Iterator[tuple[Array, Array]]:
        self.learner.use(self.settings.losses_in(epoch))
        masks = self.masks.take(self.train.y)
        return training_batches(self.pixels, self.train.rows, masks, self.settings, epoch)

    def watched_loss(self) -> float:
        """One less the mean IoU, which keeps its meaning when the loss changes."""
        s, true = self.settings, self.masks.take(self.watched.y)
        pictures = (self.pixels[row] for row in self.watched.rows)
        made = predicted_masks(
            self.learner.logits, pictures, true.sizes, s.canvas, "none", s.batch_size
        )
        chosen = (levels > TOP / 2 for levels in made)
        counts = np.array([(on.sum(), on[true[row]].sum()) for row, on in enumerate(chosen)])
        return float(1 - iou(true.areas, *counts.T).mean())


def train_fold(out: Path, pixel_folder: Path, weights: Path, fold: Fold) -> None:
    from oof.models.networks.engine.learner import fresh
    from oof.models.networks.unet.engine.learner import UnetLearner

    settings, pixels = fold.settings, open_pixels(pixel_folder)
    known = Rows(np.flatnonzero(fold.inside), np.arange(len(fold.masks)), fold.groups)
    train, watched = known.split_for_early_stopping(fold.title, settings)
    learner = fresh(UnetLearner, Blueprint.read(settings, pixel_folder, weights), settings)
    history = UnetTraining(
        out, fold.title, learner, settings, pixels, train, watched, fold.masks
    ).run()

    def reopened(snapshot: Path) -> Callable[[Array], Array]:
        learner.load(snapshot)
        return learner.logits

    card = UnetCard.describe(settings, pixels.shape[3])
    parts = {"oof": np.flatnonzero(~fold.inside), "test": np.arange(len(fold.inside), len(pixels))}
    for name, rows in parts.items():
        card.write_masks(out / name, out, reopened, pixels, rows, fold.sizes[rows])
    card.write(out)
    close_fold(out, {"epochs": history})
