"""A way round oneDNN's slow path.

Without AVX-512, a kernel's gradient takes a hundred times longer where the feature map has fewer
rows than the kernel, as in a ResNet at 64 px. Padding the map first gives the same values quickly.
"""

from functools import partial

import keras
from keras import KerasTensor, layers, ops

from oof.models.networks.keras_engine.backbones import all_layers


def pad_short_maps(model: keras.Model) -> None:
    """Change how its convolutions run. What it saves stays as it was."""
    for layer in all_layers(model):
        if type(layer) is layers.Conv2D and layer.padding == "same" and layer.groups == 1:
            layer.convolution_op = partial(_convolve, layer)


def _convolve(layer: layers.Conv2D, maps: KerasTensor, kernel: KerasTensor) -> KerasTensor:
    spans = [
        (size - 1) * gap + 1
        for size, gap in zip(layer.kernel_size, layer.dilation_rate, strict=True)
    ]
    if None in maps.shape[1:] or maps.shape[1] >= spans[0]:
        return layers.Conv2D.convolution_op(layer, maps, kernel)
    margins = map(_same_margins, maps.shape[1:3], spans, layer.strides)
    padded = ops.pad(maps, [(0, 0), *margins, (0, 0)])
    return ops.conv(padded, kernel, layer.strides, "valid", dilation_rate=layer.dilation_rate)


def _same_margins(length: int, span: int, stride: int) -> tuple[int, int]:
    total = max(span - (length % stride or stride), 0)
    return total // 2, total - total // 2
