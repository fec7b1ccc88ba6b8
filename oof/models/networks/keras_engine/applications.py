"""Keras's own networks, with their layers renamed to take timm's weights."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import KerasTensor, layers

Shape = Sequence[int]


def _branches(block: str, **depths: int | str) -> list[str]:
    """timm's names in one Inception block. A depth is a count of steps, or their suffixes."""
    names = []
    for branch, depth in depths.items():
        steps = depth.split() if isinstance(depth, str) else range(1, depth + 1)
        names += [f"{branch}_{step}" for step in steps] if depth != 1 else [branch]
    return [f"Mixed_{block}-{name}" for name in names]


def _inception_names() -> list[str]:
    """In the order in which Keras creates its convolutions."""
    names = [f"Conv2d_{name}" for name in ("1a_3x3", "2a_3x3", "2b_3x3", "3b_1x1", "4a_3x3")]
    for block in ("5b", "5c", "5d"):
        names += _branches(block, branch1x1=1, branch5x5=2, branch3x3dbl=3, branch_pool=1)
    names += _branches("6a", branch3x3=1, branch3x3dbl=3)
    for block in ("6b", "6c", "6d", "6e"):
        names += _branches(block, branch1x1=1, branch7x7=3, branch7x7dbl=5, branch_pool=1)
    names += _branches("7a", branch3x3=2, branch7x7x3=4)
    for block in ("7b", "7c"):
        names += _branches(
            block, branch1x1=1, branch3x3="1 2a 2b", branch3x3dbl="1 2 3a 3b", branch_pool=1
        )
    return names


def inception_v3(shape: Shape) -> keras.Model:
    """torchvision's batch norm has a scale, and its average pooling counts the padding."""
    model = bare("InceptionV3", shape)
    changes: dict[str, dict[str, Any]] = {}
    for kind, suffix, more in [
        (layers.Conv2D, "conv", {}),
        (layers.BatchNormalization, "bn", {"scale": True}),
    ]:
        created = sorted(_of_kind(model, kind), key=_serial_number)
        for layer, name in zip(created, _inception_names(), strict=True):
            changes[layer.name] = {"name": f"{name}-{suffix}", **more}
    changes |= {
        layer.name: {"padding": "valid"} for layer in _of_kind(model, layers.AveragePooling2D)
    }

    def call(layer: keras.Layer, x: KerasTensor, **options: Any) -> KerasTensor:
        pads = isinstance(layer, layers.AveragePooling2D)
        return layer(layers.ZeroPadding2D(1)(x) if pads else x, **options)

    return _changed(model, changes, call)


def vgg16(shape: Shape) -> keras.Model:
    return _numbered(bare("VGG16", shape))


def vgg19(shape: Shape) -> keras.Model:
    return _numbered(bare("VGG19", shape))


def densenet121(shape: Shape) -> keras.Model:
    def timm_name(name: str) -> str:
        if found := re.fullmatch(r"conv(\d)_block(\d+)_(\d)_(bn|conv)", name):
            kind = f"norm{int(found[3]) + 1}" if found[4] == "bn" else f"conv{found[3]}"
            return f"denseblock{int(found[1]) - 1}-denselayer{found[2]}-{kind}"
        if found := re.fullmatch(r"pool(\d)_(bn|conv)", name):
            return f"transition{int(found[1]) - 1}-{found[2].replace('bn', 'norm')}"
        return {"conv1_conv": "conv0", "conv1_bn": "norm0", "bn": "norm5"}[name]

    model = bare("DenseNet121", shape)
    weighted = [layer.name for layer in model.layers if layer.weights]
    return _changed(model, {name: {"name": f"features-{timm_name(name)}"} for name in weighted})


def bare(name: str, shape: Shape, weights: str | None = None) -> keras.Model:
    """A model of `keras.applications` without its classifier."""
    return getattr(keras.applications, name)(
        include_top=False, weights=weights, input_shape=tuple(shape)
    )


def _numbered(vgg: keras.Model) -> keras.Model:
    """timm numbers VGG's layers in order, and counts each activation as one."""
    changes, number = {}, 0
    for layer in vgg.layers[1:]:
        changes[layer.name] = {"name": f"features-{number}"}
        number += 2 if layer.weights else 1
    return _changed(vgg, changes)


def _changed(
    model: keras.Model, changes: dict[str, dict[str, Any]], call: Callable[..., Any] | None = None
) -> keras.Model:
    def remake(layer: keras.Layer) -> keras.Layer:
        return type(layer).from_config(layer.get_config() | changes.get(layer.name, {}))

    return keras.models.clone_model(model, clone_function=remake, call_function=call)


def _of_kind(model: keras.Model, kind: type) -> list[keras.Layer]:
    return [layer for layer in model.layers if isinstance(layer, kind)]


def _serial_number(layer: keras.Layer) -> int:
    """The number by which Keras tells unnamed layers apart; the first has none."""
    last = layer.name.rpartition("_")[2]
    return int(last) if last.isdigit() else 0
