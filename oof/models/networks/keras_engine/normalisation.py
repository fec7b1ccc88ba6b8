"""From pictures scaled to 0..1, with any bands, to what a network's weights expect."""

import inspect

import keras
import numpy as np
from keras import KerasTensor, layers

from oof.arrays import Array
from oof.models.networks.registry import KERAS
from oof.models.networks.spec import BackboneSpec, Moments


def normalised(image: KerasTensor, spec: BackboneSpec, freeze: int = 0) -> KerasTensor:
    bands, own_scaling = spec.shape[2], scales_itself(spec.network)
    expected, blue_first = spec.expected or ((0.0,), (1.0,)), False
    if spec.network.startswith(KERAS):
        expected, blue_first = keras_normalisation(spec.network)
    if blue_first:
        expected = (expected[0][::-1], expected[1][::-1])
    scale, offset = spec.scaling(expected, own_scaling)
    # In float32: bfloat16 would keep only 8 bits of a 16-bit picture before it is centred.
    x = layers.Rescaling(scale.tolist(), offset.tolist(), dtype="float32")(image)
    if blue_first and bands >= 3:
        x = keras.ops.take(x, [2, 1, 0, *range(3, bands)], axis=-1)
    if own_scaling and spec.pretrained and bands != 3:
        # Its scaling is for three bands, so they are mixed as a widened first layer mixes them.
        x = (mix := layers.Dense(3, use_bias=False, trainable=not freeze, dtype="float32"))(x)
        mix.set_weights([widen(np.eye(3)[None, None], bands)[0, 0]])
    return x


def scales_itself(network: str) -> bool:
    """Whether it takes values from 0 to 255 as they are, as EfficientNet and ConvNeXt do."""
    return network.startswith(KERAS) and np.allclose(
        keras_normalisation(network)[0], [[0.0], [1 / 255]]
    )


def keras_normalisation(network: str) -> tuple[Moments, bool]:
    """The moments behind a Keras model's `preprocess_input`, and whether it wants blue first."""
    module = inspect.getmodule(getattr(keras.applications, network.removeprefix(KERAS)))
    samples = np.array([[[[0, 0, 0], [255, 255, 255], [255, 0, 0]]]], np.float32)
    black, white, red = np.asarray(vars(module)["preprocess_input"](samples), float)[0, 0]
    std = 1 / (white - black)
    return (tuple(-black * std), tuple(std)), bool(red[0] == black[0])


def widen(kernel: Array, bands: int) -> Array:
    """A first layer for other bands, which answers a grey picture as the colour one did.

    The first three bands keep the filters for red, green and blue, and others get their mean.
    """
    mean = kernel.mean(axis=2, keepdims=True)
    parts = [kernel, mean.repeat(bands - 3, axis=2)] if bands >= 3 else [mean.repeat(bands, axis=2)]
    return np.concatenate(parts, axis=2) * 3 / bands
