"""A U-Net as a base model: its shared stages, its fit and its masks."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from oof.arrays import Array
from oof.models.networks.pixels import pixels_stage, statistics_stage
from oof.models.networks.spec import source_of
from oof.models.networks.weights import weights_stage
from oof.models.samples import Samples, TrainingSet
from oof.models.unet.fold import fit_unet
from oof.models.unet.saved import predict_masks
from oof.models.unet.settings import UnetSettings
from oof.store import Stage


class Unet(UnetSettings):
    targets: ClassVar = ("segmentation",)

    def shared(self, train: Samples) -> dict[str, Stage]:
        return {"statistics": statistics_stage(self._pixels(train)), "weights": weights_stage(self)}

    def prepare(self, samples: Samples, shared: Mapping[str, Stage]) -> dict[str, Sequence[Stage]]:
        return {"pixels": [self._pixels(samples)]}

    def key_inputs(self) -> dict[str, object]:
        return super().key_inputs() | {"code": source_of(self)}

    def train(self, out: Path, training: TrainingSet) -> None:
        fit_unet(out, self, training)

    def predict(self, fitted: Path, samples: Samples) -> Iterator[Array]:
        return predict_masks(fitted, samples)

    def _pixels(self, samples: Samples) -> Stage:
        canvas = self.canvas
        return pixels_stage(samples, self.size, self.bands, canvas.read, [canvas.fit, canvas.zoom])
