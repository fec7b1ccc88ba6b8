"""Batch normalisation in one kernel, which takes a fifth off a training step on a CPU.

Keras spells it as a dozen operations in float32, and on large maps each is a pass over memory.
"""

from functools import partial

import keras

from oof.models.networks.keras_engine.trainer import batch_norms
from oof.models.networks.losses import Tensor


def fuse_batch_norms(model: keras.Model) -> None:
    """Only these objects change, so a saved model holds nothing but Keras's own layers."""
    if keras.backend.backend() == "tensorflow":
        for layer in batch_norms(model):
            usual = type(layer) is keras.layers.BatchNormalization and layer.scale and layer.center
            if usual and layer.trainable and len(layer.input.shape) == 4 and layer.axis in (-1, 3):
                layer.call = partial(_call, layer)


def _call(layer: keras.Layer, x: Tensor, training: bool | None = None, mask: None = None) -> Tensor:
    import tensorflow as tf

    if not training:
        return type(layer).call(layer, x, training)
    normalised, *moments = tf.compat.v1.nn.fused_batch_norm(
        x, layer.gamma.value, layer.beta.value, epsilon=layer.epsilon
    )
    for kept, seen in zip((layer.moving_mean, layer.moving_variance), moments, strict=True):
        kept.assign(layer.momentum * kept.value + (1 - layer.momentum) * seen)
    return normalised
