"""A network as a base model: its shared stages, its fit and its predictions."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from oof.arrays import Array
from oof.models.networks.features import FrozenFeatures, shard_rows, write_features
from oof.models.networks.fold import fit_network
from oof.models.networks.heads import columns_covered
from oof.models.networks.pixels import pixels_stage, statistics_stage
from oof.models.networks.saved import predict_network
from oof.models.networks.settings import NetworkSettings
from oof.models.networks.spec import source_of
from oof.models.networks.weights import weights_stage
from oof.models.samples import Samples, TrainingSet
from oof.store import Stage
from oof.targets import Truth

FEATURES_VERSION = 1
BACKBONE_KEYS = {"network", "mean", "std", "tta", "precision"}


class Network(NetworkSettings):
    def labels(self, name: str, truth: Truth) -> tuple[str, ...]:
        return tuple(truth.labels[column] for column in columns_covered(name, self, truth))

    def shared(self, train: Samples) -> dict[str, Stage]:
        pixels = pixels_stage(train, self.size, self.bands)
        return {"statistics": statistics_stage(pixels), "weights": weights_stage(self)}

    def prepare(self, samples: Samples, shared: Mapping[str, Stage]) -> dict[str, Sequence[Stage]]:
        pixels = pixels_stage(samples, self.size, self.bands)
        if not self.pretrained:
            return {"pixels": [pixels]}
        shards = shard_rows(len(samples))
        features = [
            Stage(
                "features",
                f"{self.network} features of {len(samples):,} images, {number}/{len(shards)}",
                FEATURES_VERSION,
                self._backbone_inputs() | {"rows": (rows.start, rows.stop)},
                partial(write_features, settings=self, rows=rows, example=samples.images[0]),
                (pixels, shared["statistics"], shared["weights"]),
                heavy=True,
            )
            for number, rows in enumerate(shards, 1)
        ]
        return {"features": features} | ({"pixels": [pixels]} if self.epochs else {})

    def key_inputs(self) -> dict[str, object]:
        # With no epochs, only the frozen head is fitted.
        training = super().key_inputs() if self.epochs else {"exclusive": self.exclusive}
        return training | self._backbone_inputs()

    def train(self, out: Path, training: TrainingSet) -> None:
        fit_network(out, self, training)

    def predict(self, fitted: Path, samples: Samples) -> Array:
        return samples.mean_by_row(predict_network(fitted, samples))

    def embeddings(self, samples: Samples) -> Array:
        """The frozen backbone's last features: (samples, width)."""
        features = FrozenFeatures(samples.prepared["features"])
        return features.take(samples.positions)[:, -features.widths[-1] :]

    def _backbone_inputs(self) -> dict[str, object]:
        return {"code": source_of(self)} | self.model_dump(include=BACKBONE_KEYS)
