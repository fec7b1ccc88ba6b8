"""A compiled network that a worker builds once and sets back for each fold.

Keras never frees all of a model, so one model per fold would make memory grow.
"""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import keras
from keras import layers

from oof.arrays import Array
from oof.models.networks.engine.backbones import all_layers, backbone, joined
from oof.models.networks.engine.losses import summed_loss
from oof.models.networks.engine.precision import building_in
from oof.models.networks.engine.short_maps import pad_short_maps
from oof.models.networks.probe import Probe
from oof.models.networks.settings import NetworkSettings, TrainingSettings
from oof.models.networks.spec import BackboneSpec
from oof.store import replacing


class Learner:
    """`trained` is what the loss sees. `plain` has the same layers, and is what is saved."""

    def __init__(
        self, trained: keras.Model, plain: keras.Model, loss: object, settings: TrainingSettings
    ) -> None:
        self._trained, self._plain, self._seed = trained, plain, settings.seed
        for layer in batch_norms(trained):
            layer.momentum = 0.9  # Keras's 0.99 lags far behind in a short run
        pad_short_maps(trained)
        optimizer = keras.optimizers.AdamW(settings.learning_rate, settings.weight_decay)
        optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
        trained.compile(optimizer, loss)
        self._variables = list(plain.variables)
        if settings.epochs:
            trained.optimizer.build(trained.trainable_variables)
            self._variables += trained.optimizer.variables
        self.initial = self.state()

    def state(self) -> list[Array]:
        """Weights, the optimiser's moments and the seeds of random layers."""
        return [variable.numpy().copy() for variable in self._variables]

    def restore(self, state: Sequence[Array]) -> None:
        if [value.shape for value in state] != [variable.shape for variable in self._variables]:
            raise ValueError("this state belongs to another network")
        for variable, value in zip(self._variables, state, strict=True):
            variable.assign(value)

    def begin(self, epoch: int) -> None:
        """On PyTorch, dropout draws from a generator that `state` does not hold."""
        if keras.backend.backend() == "torch":
            keras.utils.set_random_seed((self._seed + epoch) % 2**32)

    def step(self, x: Array, y: Array, learning_rate: float) -> float:
        self._trained.optimizer.learning_rate = learning_rate
        self._trained.reset_metrics()
        truth = keras.tree.map_structure(lambda _: y, self._trained.output)
        return float(self._trained.train_on_batch(x, truth, return_dict=True)["loss"])

    def logits(self, x: Array) -> Array:
        return self._plain.predict_on_batch(x)

    def save(self, path: Path) -> None:
        with replacing(path) as draft:
            self._plain.save(draft)

    def load(self, path: Path) -> None:
        self._plain.load_weights(path)


class HeadLearner(Learner):
    """A backbone with one dense layer on its pooled features."""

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
        loss = summed_loss(settings.loss, activation, settings.beta, settings.gamma)
        super().__init__(trained, keras.Model(image, logits), loss, settings)

    def start_from(self, probe: Probe) -> None:
        self._standardise.set_weights([probe.mean, probe.spread**2])
        self._dense.set_weights([probe.kernel, probe.bias])


def batch_norms(model: keras.Model) -> list[layers.BatchNormalization]:
    return [layer for layer in all_layers(model) if isinstance(layer, layers.BatchNormalization)]


L = TypeVar("L", bound=Learner)


@lru_cache(maxsize=1)
def _build(kind: Any, *arguments: Hashable) -> Any:
    return kind(*arguments)


def fresh(kind: type[L], *arguments: Hashable) -> L:
    """`kind(*arguments)` as it was when new, built only if the last one was another."""
    learner = _build(kind, *arguments)  # type: ignore[arg-type]
    learner.restore(learner.initial)
    return learner
