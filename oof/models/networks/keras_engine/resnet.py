"""ResNets as torchvision and timm lay them out.

Keras has no ResNet-18 or 34, and its deeper ones stride in another layer, so these weights would
not fit them.
"""

from collections.abc import Sequence
from functools import partial

import keras
from keras import KerasTensor, layers


def resnet(shape: Sequence[int], depths: Sequence[int], bottleneck: bool) -> keras.Model:
    image = keras.Input(shape)
    x = layers.ReLU()(_conv_norm(image, 64, 7, 2, "conv1", "bn1"))
    x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(x))
    for stage, depth in enumerate(depths):
        for block in range(depth):
            stride = 2 if stage and not block else 1
            x = residual_block(x, 64 << stage, stride, f"layer{stage + 1}.{block}", bottleneck)
    return keras.Model(image, x)


def residual_block(
    x: KerasTensor, width: int, stride: int, name: str, bottleneck: bool = False
) -> KerasTensor:
    steps = [(width, 3, stride), (width, 3, 1)]
    if bottleneck:
        steps = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
    branch = x
    for number, step in enumerate(steps, 1):
        branch = layers.ReLU()(branch) if number > 1 else branch
        branch = _conv_norm(branch, *step, f"{name}.conv{number}", f"{name}.bn{number}")
    if branch.shape != x.shape:
        x = _conv_norm(
            x, branch.shape[-1], 1, stride, f"{name}.downsample.0", f"{name}.downsample.1"
        )
    return layers.ReLU()(layers.Add()([x, branch]))


def _conv_norm(
    x: KerasTensor, width: int, kernel: int, stride: int, conv: str, norm: str
) -> KerasTensor:
    """Layers are named as timm names them, with a hyphen for each dot."""
    if stride > 1 and kernel > 1:
        x = layers.ZeroPadding2D(kernel // 2)(x)  # "same" would pad one side only
    padding = "same" if stride == 1 else "valid"
    conv, norm = conv.replace(".", "-"), norm.replace(".", "-")
    x = layers.Conv2D(width, kernel, stride, padding, use_bias=False, name=conv)(x)
    return layers.BatchNormalization(epsilon=1e-5, name=norm)(x)


resnet18 = partial(resnet, depths=(2, 2, 2, 2), bottleneck=False)
resnet34 = partial(resnet, depths=(3, 4, 6, 3), bottleneck=False)
resnet50 = partial(resnet, depths=(3, 4, 6, 3), bottleneck=True)
resnet101 = partial(resnet, depths=(3, 4, 23, 3), bottleneck=True)
resnet152 = partial(resnet, depths=(3, 8, 36, 3), bottleneck=True)
