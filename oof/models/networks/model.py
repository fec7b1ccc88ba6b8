"""A network as a base model: its shared stages, its fit and its predictions."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar

from oof.arrays import Array
from oof.models.networks.costs import forward_seconds, training_seconds
from oof.models.networks.features import shard_rows, write_features
from oof.models.networks.fold import fit_network
from oof.models.networks.hardware import naming_batch_size
from oof.models.networks.heads import columns_covered
from oof.models.networks.pixels import pixels_stage, statistics_stage
from oof.models.networks.registry import framework_of
from oof.models.networks.resizing import READERS
from oof.models.networks.saved import predict_network
from oof.models.networks.settings import NetworkSettings
from oof.models.networks.spec import source_of
from oof.models.networks.views import VIEWS
from oof.models.networks.weights import weights_stage
from oof.models.samples import Samples, TrainingSet
from oof.store import Stage, Store
from oof.targets import Truth

FEATURES_VERSION = 1
BACKBONE_KEYS = {"network", "mean", "std", "tta", "precision"}
HEAD_SECONDS_PER_ROW = 1e-3


class Network(NetworkSettings):
    version: ClassVar = 2

    def labels(self, name: str, truth: Truth) -> tuple[str, ...]:
        return tuple(truth.labels[column] for column in columns_covered(name, self, truth))

    def shared(self, train: Samples, store: Store) -> dict[str, Stage]:
        statistics = statistics_stage(self._pixels(train))
        return {"statistics": statistics, "weights": weights_stage(self, store)}

    def prepare(self, samples: Samples, shared: Mapping[str, Stage]) -> dict[str, Sequence[Stage]]:
        pixels = self._pixels(samples)
        if not self.pretrained:
            return {"pixels": [pixels]}
        shards, views = shard_rows(len(samples)), len(VIEWS[self.cached_views])
        family = f"{self.network} features of {len(samples):,} images"
        inputs = self._backbone_inputs() | {"batch": self.frozen_batch_size}
        inputs |= {"cached": [self.cached_stages, self.cached_views]}
        # An export only predicts, and may do so on the CPU beside any GPU.
        will_train = self.epochs > 0 and not shared["weights"].home
        write = partial(
            write_features, settings=self, example=samples.images[0], will_train=will_train
        )
        features = [
            Stage(
                "features",
                f"{family}, {number}/{len(shards)}",
                FEATURES_VERSION,
                inputs | {"rows": (rows.start, rows.stop)},
                partial(write, rows=rows),
                (pixels, shared["statistics"], shared["weights"]),
                heavy=True,
                seconds=forward_seconds(self, len(rows) * views),
                family=family,
                libraries=(framework_of(self.network),),
            )
            for number, rows in enumerate(shards, 1)
        ]
        return {"features": features} | ({"pixels": [pixels]} if self.epochs else {})

    def key_inputs(self) -> dict[str, object]:
        if not self.epochs:  # only the frozen head is fitted
            return {"exclusive": self.exclusive} | self._backbone_inputs()
        # Numbers are learnt without crops, unless the recipe asks for them.
        asked = {"crop asked for": self.crop < 1 and "crop" in self.model_fields_set}
        backbone = self._backbone_inputs()
        training = super().key_inputs()
        return training | backbone | asked | {"own code": training["code"]}

    @property
    def libraries(self) -> tuple[str, ...]:
        return (framework_of(self.network),) if self.epochs else ("scipy.optimize",)

    def fit_seconds(self, samples: int) -> float:
        cached = 0 if self.changes_pixels else self.cached_stages
        return HEAD_SECONDS_PER_ROW * samples + training_seconds(self, samples, cached)

    def predict_seconds(self, samples: int) -> float:
        passes = self.cycles * len(VIEWS[self.tta]) if self.epochs else 0
        return forward_seconds(self, samples * passes, self.cached_stages)

    def train(self, out: Path, training: TrainingSet) -> None:
        with naming_batch_size(training.name, self.batch_size):
            fit_network(out, self, training)

    def predict(self, fitted: Path, samples: Samples) -> Array:
        with naming_batch_size(self.network, self.batch_size):
            return samples.mean_by_row(predict_network(fitted, self, samples))

    def _pixels(self, samples: Samples) -> Stage:
        manner = None if self.fit == "resize" else self.fit
        return pixels_stage(samples, self.size, self.bands, READERS[self.fit], manner)

    def _backbone_inputs(self) -> dict[str, object]:
        return {"code": source_of(self)} | self.model_dump(include=BACKBONE_KEYS)
