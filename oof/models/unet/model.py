"""A U-Net as a base model: its shared stages, its fit and its masks."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from oof.arrays import Array
from oof.models.networks.costs import forward_seconds, training_seconds
from oof.models.networks.hardware import naming_batch_size
from oof.models.networks.pixels import pixels_stage, statistics_stage
from oof.models.networks.spec import source_of
from oof.models.networks.views import VIEWS
from oof.models.networks.weights import weights_stage
from oof.models.samples import Samples, TrainingSet
from oof.models.unet.fold import fit_unet
from oof.models.unet.saved import predict_masks
from oof.models.unet.settings import UnetSettings
from oof.store import Stage, Store


class Unet(UnetSettings):
    targets: ClassVar = ("segmentation",)
    version: ClassVar = 2

    def shared(self, train: Samples, store: Store) -> dict[str, Stage]:
        statistics = statistics_stage(self._pixels(train))
        return {"statistics": statistics, "weights": weights_stage(self, store)}

    def prepare(self, samples: Samples, shared: Mapping[str, Stage]) -> dict[str, Sequence[Stage]]:
        return {"pixels": [self._pixels(samples)]}

    def key_inputs(self) -> dict[str, object]:
        return super().key_inputs() | {"code": source_of(self)}

    @property
    def libraries(self) -> tuple[str, ...]:
        return ("keras",)

    def fit_seconds(self, samples: int) -> float:
        return training_seconds(self, samples)

    def predict_seconds(self, samples: int) -> float:
        return forward_seconds(self, samples * self.cycles * len(VIEWS[self.tta]))

    def train(self, out: Path, training: TrainingSet) -> None:
        with naming_batch_size(training.name, self.batch_size):
            fit_unet(out, self, training)

    def predict(self, fitted: Path, samples: Samples) -> Iterator[Array]:
        with naming_batch_size(self.network, self.batch_size):
            yield from predict_masks(fitted, samples)

    def _pixels(self, samples: Samples) -> Stage:
        canvas = self.canvas
        return pixels_stage(samples, self.size, self.bands, canvas.read, [canvas.fit, canvas.zoom])
