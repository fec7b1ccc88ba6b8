"""A compiled network that a worker builds once and sets back for each fold.

Keras never frees all of a model, so one model per fold would make memory grow.
"""

from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import keras
from keras import layers

from oof.arrays import Array
from oof.models.networks.engines import Trainer
from oof.models.networks.keras_engine.backbones import all_layers
from oof.models.networks.keras_engine.precision import policy_for
from oof.models.networks.keras_engine.short_maps import pad_short_maps
from oof.models.networks.settings import TrainingSettings

FIRST_LOSS_SCALE = 1024.0  # Keras's 32,768 overflows, which skips the first steps of a short run


class KerasTrainer(Trainer):
    """`trained` is what the loss sees. `plain` has the same layers, and is what is saved.

    `rate_shares` holds, by a variable's `id`, the share of the learning rate that it gets.
    """

    def __init__(
        self,
        trained: keras.Model,
        plain: keras.Model,
        loss: object,
        settings: TrainingSettings,
        rate_shares: Mapping[int, float] | None = None,
    ) -> None:
        assert settings.learning_rate
        self._trained, self._plain, self._seed = trained, plain, settings.seed
        self.peak_rate = settings.learning_rate
        for layer in batch_norms(trained):
            layer.momentum = 0.9  # Keras's 0.99 lags far behind in a short run
        pad_short_maps(trained)
        optimizer = LayerwiseAdamW(settings.learning_rate, settings.weight_decay)
        optimizer.shares = tuple(
            (rate_shares or {}).get(id(variable), 1.0) for variable in trained.trainable_variables
        )
        optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
        if policy_for(settings.precision) == "mixed_float16":
            # Keras would look at the outer model's policy, which is float32, and add none.
            optimizer = keras.optimizers.LossScaleOptimizer(optimizer, FIRST_LOSS_SCALE)
        trained.compile(optimizer, loss, auto_scale_loss=False)
        optimizer.build(trained.trainable_variables)
        self._variables = [*plain.variables, *optimizer.variables]
        self.initial = self.state()

    def begin(self, epoch: int) -> None:
        """On PyTorch, dropout draws from a generator that `state` does not hold."""
        if keras.backend.backend() == "torch":
            keras.utils.set_random_seed((self._seed + epoch) % 2**32)

    def step(self, x: Array, y: Array, learning_rate: float) -> float:
        self._trained.optimizer.learning_rate = learning_rate
        self._trained.reset_metrics()
        truth = keras.tree.map_structure(lambda _: y, self._trained.output)
        return float(self._trained.train_on_batch(x, truth, return_dict=True)["loss"])

    def predict(self, x: Array) -> Array:
        return self._plain.predict_on_batch(x)

    def weights(self) -> list[Array]:
        return [values.copy() for values in self._plain.get_weights()]

    def set_weights(self, weights: Sequence[Array]) -> None:
        self._plain.set_weights(weights)

    def state(self) -> list[Array]:
        return [variable.numpy().copy() for variable in self._variables]

    def restore(self, state: Sequence[Array]) -> None:
        for variable, value in zip(self._variables, state, strict=True):
            variable.assign(value)

    def save(self, path: Path) -> None:
        self._plain.save(path)


class LayerwiseAdamW(keras.optimizers.AdamW):
    shares: Sequence[float]  # of the learning rate, for each trainable variable

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        share = self.shares[self._get_variable_index(variable)]
        super().update_step(gradient, variable, learning_rate * share)


def batch_norms(model: keras.Model) -> list[layers.BatchNormalization]:
    return [layer for layer in all_layers(model) if isinstance(layer, layers.BatchNormalization)]


T = TypeVar("T", bound=KerasTrainer)


@lru_cache(maxsize=1)
def _build(kind: Any, *arguments: Hashable) -> Any:
    return kind(*arguments)


def fresh(kind: type[T], *arguments: Hashable) -> T:
    """`kind(*arguments)` as it was when new, built only if the last one was another."""
    trainer = _build(kind, *arguments)
    trainer.restore(trainer.initial)
    return trainer
