"""One fold of one U-Net: its training."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from oof.arrays import Array
from oof.data.masks import Masks
from oof.metrics.masks import iou
from oof.models.networks.pixels import Pixels
from oof.models.networks.spec import BackboneSpec
from oof.models.networks.training import Rows, Training, close_fold
from oof.models.samples import TrainingSet
from oof.models.unet.batches import predicted_masks, training_batches
from oof.models.unet.saved import UnetCard
from oof.models.unet.settings import UnetSettings
from oof.tables.masks import TOP

if TYPE_CHECKING:
    from oof.models.unet.engine.learner import UnetLearner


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


def fit_unet(out: Path, settings: UnetSettings, training: TrainingSet) -> None:
    from oof.models.networks.engine.learner import fresh
    from oof.models.unet.engine.learner import UnetLearner

    name, samples, masks = training.name, training.samples, training.truth.masks
    assert masks is not None
    known = Rows(samples.positions, np.arange(len(masks)), training.groups)
    train, watched = known.split_for_early_stopping(name, settings)
    spec = BackboneSpec.read(settings, samples.folder("statistics"), samples.folder("weights"))
    learner, pixels = fresh(UnetLearner, spec, settings), Pixels(samples.prepared["pixels"])
    history = UnetTraining(out, name, learner, settings, pixels, train, watched, masks).run()
    UnetCard.describe(settings, spec.shape[2]).write(out)
    close_fold(out, {"epochs": history})
