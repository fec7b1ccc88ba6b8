"""The Keras engine: a backbone with one dense layer on its pooled features."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import keras
from keras import layers

from oof.models.networks.engines import Forward, Trainer
from oof.models.networks.heads import Head
from oof.models.networks.keras_engine.backbones import backbone, joined, rate_shares
from oof.models.networks.keras_engine.precision import building_in, require_gpu_if_any
from oof.models.networks.keras_engine.snapshots import open_snapshot
from oof.models.networks.keras_engine.trainer import KerasTrainer, batch_norms, fresh
from oof.models.networks.losses import summed_loss
from oof.models.networks.probe import Probe
from oof.models.networks.settings import NetworkSettings
from oof.models.networks.spec import BackboneSpec

__all__ = ["frozen_backbone", "new_trainer", "open_classifier", "require_gpu_if_any"]


class ClassifierTrainer(KerasTrainer):
    def __init__(
        self, spec: BackboneSpec, outputs: int, activation: str, settings: NetworkSettings
    ) -> None:
        # Batch norm that never trains is a standardisation whose moments can be set.
        self._standardise = layers.BatchNormalization(
            center=False, scale=False, epsilon=0.0, trainable=False, dtype="float32"
        )
        self._dense = layers.Dense(outputs, kernel_initializer="zeros", dtype="float32")
        with building_in(spec.precision):
            keras.utils.set_random_seed(spec.seed)
            image, pooled = backbone(spec, settings.freeze)
            logits = self._dense(self._standardise(joined(pooled)))
        trained = keras.Model(image, logits)
        if settings.batch_norm == "frozen":
            for layer in batch_norms(trained):
                layer.trainable = False
        loss = summed_loss(settings, activation, keras.ops)
        shares = rate_shares(trained, settings.layer_decay) if settings.layer_decay < 1 else None
        super().__init__(trained, keras.Model(image, logits), loss, settings, shares)

    def start_from(self, probe: Probe) -> None:
        self._standardise.set_weights([probe.mean, probe.spread**2])
        self._dense.set_weights([probe.kernel, probe.bias])


@lru_cache(maxsize=1)
def frozen_backbone(spec: BackboneSpec, freeze: int = 0) -> tuple[Forward, list[int]]:
    """Features alone: a Keras snapshot is a whole network, which takes pictures."""
    with building_in(spec.precision):
        keras.utils.set_random_seed(0)
        image, pooled = backbone(spec)
        model = keras.Model(image, joined(pooled))
    return model.predict_on_batch, [part.shape[-1] for part in pooled]


def new_trainer(
    spec: BackboneSpec, head: Head, settings: NetworkSettings, start: Probe | None
) -> Trainer:
    trainer = fresh(ClassifierTrainer, spec, head.outputs, head.target.activation, settings)
    if start:
        trainer.start_from(start)
    return trainer


def open_classifier(
    path: Path, settings: NetworkSettings, spec: Callable[[], BackboneSpec]
) -> Forward:
    return open_snapshot(path, settings.network, settings.precision)
