"""One fold of one U-Net: its training."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from oof.data.masks import Masks
from oof.metrics.masks import iou
from oof.models.networks.batches import Batch, TrainingRows
from oof.models.networks.pixels import Pixels
from oof.models.networks.spec import BackboneSpec
from oof.models.networks.training import Training, close_fold
from oof.models.samples import TrainingSet
from oof.models.unet.batches import predicted_masks, training_batches
from oof.models.unet.saved import SavedUnet
from oof.models.unet.settings import UnetSettings
from oof.tables.masks import TOP

if TYPE_CHECKING:
    from oof.models.unet.engine.trainer import UnetTrainer


@dataclass(frozen=True)
class UnetTraining(Training):
    """The `y` of its rows are positions in `masks`."""

    trainer: "UnetTrainer"
    settings: UnetSettings
    masks: Masks

    def batches(self, epoch: int) -> Iterator[Batch]:
        self.trainer.use(self.settings.losses_in(epoch))
        masks = self.masks.take(self.train.y)
        positions, weights = self.train.positions, self.train.weights
        return training_batches(self.pixels, positions, masks, self.settings, epoch, weights)

    def validation_loss(self) -> float:
        """One less the mean IoU, which keeps its meaning when the loss changes."""
        s, true = self.settings, self.masks.take(self.validation.y)
        pictures = (self.pixels[row] for row in self.validation.positions)
        made = predicted_masks(
            self.trainer.predict, pictures, true.sizes, s.canvas, "none", s.batch_size
        )
        chosen = (levels > TOP / 2 for levels in made)
        counts = np.array([(on.sum(), on[true[row]].sum()) for row, on in enumerate(chosen)])
        return float(1 - iou(true.areas, *counts.T).mean())


def fit_unet(out: Path, settings: UnetSettings, training: TrainingSet) -> None:
    from oof.models.networks.keras_engine.precision import require_gpu_if_any
    from oof.models.networks.keras_engine.trainer import fresh
    from oof.models.unet.engine.trainer import UnetTrainer

    name, samples, masks = training.name, training.samples, training.truth.masks
    assert masks is not None
    weights = np.ones(len(masks)) if training.truth.weights is None else training.truth.weights
    known = TrainingRows(samples.positions, np.arange(len(masks)), weights, training.groups)
    train, validation = known.split_for_early_stopping(name, settings)
    spec = BackboneSpec.of(settings, samples)
    require_gpu_if_any()
    trainer, pixels = fresh(UnetTrainer, spec, settings), Pixels(samples.prepared["pixels"])
    history = UnetTraining(out, name, trainer, settings, pixels, train, validation, masks).run()
    SavedUnet.describe(settings, spec.shape[2]).write(out)
    close_fold(out, {"epochs": history})
