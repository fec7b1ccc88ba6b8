"""A small network of each family, which trains from scratch in seconds."""

from collections.abc import Sequence

import keras
from keras import KerasTensor, layers

from oof.models.networks.keras_engine.resnet import residual_block


def vgg(shape: Sequence[int]) -> keras.Model:
    image = keras.Input(shape)
    return _model(image, _conv(_conv(_stem(image), 48), 64))


def resnet(shape: Sequence[int]) -> keras.Model:
    image = keras.Input(shape)
    return _model(image, _conv(residual_block(_stem(image), 32, 1, "block"), 96, kernel=1))


def inception(shape: Sequence[int]) -> keras.Model:
    image = keras.Input(shape)
    x = _stem(image)
    pooled = layers.MaxPooling2D(3, 1, "same")(x)
    branches = [
        _conv(x, 32),
        _conv(_conv(x, 16, kernel=1), 16, kernel=5),
        _conv(pooled, 16, kernel=1),
    ]
    return _model(image, _conv(layers.Concatenate()(branches), 96, kernel=1))


def _stem(image: KerasTensor) -> KerasTensor:
    return layers.MaxPooling2D()(_conv(_conv(image, 16, stride=2), 32))


def _model(image: KerasTensor, features: KerasTensor) -> keras.Model:
    """The maximum finds a small object far sooner in training than the mean does."""
    return keras.Model(image, layers.GlobalMaxPooling2D()(features))


def _conv(x: KerasTensor, width: int, kernel: int = 3, stride: int = 1) -> KerasTensor:
    x = layers.Conv2D(width, kernel, stride, "same", use_bias=False)(x)
    return layers.ReLU()(layers.BatchNormalization()(x))
