"""The U-Net: an encoder, plain or pretrained, and one decoder for both."""

import math

import keras
from keras import KerasTensor, layers

from oof.errors import OutfoldError
from oof.models.networks.keras_engine.backbones import freeze_up_to
from oof.models.networks.keras_engine.normalisation import normalised
from oof.models.networks.keras_engine.pretrained import load_network
from oof.models.networks.keras_engine.trainer import batch_norms
from oof.models.networks.spec import BackboneSpec
from oof.models.unet.settings import PLAIN, UnetSettings


def unet(spec: BackboneSpec, s: UnetSettings) -> tuple[KerasTensor, list[KerasTensor]]:
    """The input, and the logits of the pixels and, with a classifier, of the whole image."""
    image = keras.Input(spec.shape, name="image")
    x = normalised(image, spec, s.freeze)
    *skips, deepest = _plain_maps(x, s) if s.network == PLAIN else _backbone(spec, s)(x)
    x = _step(deepest, s.width << len(skips), s, s.dilation)
    whole = []
    if s.classifier:
        pools = (layers.GlobalAveragePooling2D, layers.GlobalMaxPooling2D)
        summary = layers.Concatenate()([pool(keepdims=True)(x) for pool in pools])
        summary = layers.Dense(x.shape[-1], activation="relu")(summary)
        whole = [layers.Dense(1, dtype="float32")(summary)]
        x = layers.Add()([x, layers.Dense(x.shape[-1], kernel_initializer="zeros")(summary)])
    for level, skip in reversed(list(enumerate(skips))):
        width = s.width << level
        x = _enlarged(_narrowed(x, width), skip)
        x = _step(_dropped(layers.Concatenate()([x, _narrowed(skip, width)]), s), width, s)
    return image, [_enlarged(layers.Conv2D(1, 1, dtype="float32")(x), image), *whole]


def _plain_maps(x: KerasTensor, s: UnetSettings) -> list[KerasTensor]:
    maps = []
    for level in range(s.depth):
        maps.append(_step(x, s.width << level, s))
        x = _dropped(layers.MaxPooling2D()(maps[-1]), s)
    return [*maps, x]


def _backbone(spec: BackboneSpec, s: UnetSettings) -> keras.Model:
    """The network as far as `depth` halvings, giving its last map at each resolution."""
    network, last = load_network(spec), {}
    for operation in network.operations[1:]:
        shape = list(getattr(operation.output, "shape", ()))
        if len(shape) == 4 and shape[1] > 1 and not isinstance(operation, layers.ZeroPadding2D):
            # Unpadded convolutions shave the map, so a halving is anything near one.
            halvings = math.floor(math.log2(spec.shape[0] / shape[1]) + 0.3)
            last[halvings] = operation
    ends = [end for halvings, end in last.items() if halvings <= s.depth]
    if s.depth not in last or len(ends) < 2:
        raise OutfoldError(
            f"{s.network} at this size has maps after {sorted(last)} halvings; set `depth` to "
            "one of these but the first"
        )
    for end in ends[: s.freeze]:
        freeze_up_to(end, network)
    if s.batch_norm == "frozen":
        for layer in batch_norms(network):
            layer.trainable = False
    return keras.Model(network.inputs[0], [end.output for end in ends])


def _step(x: KerasTensor, width: int, s: UnetSettings, dilation: int = 1) -> KerasTensor:
    for _ in range(s.convolutions):
        x = layers.Conv2D(width, 3, padding="same", dilation_rate=dilation, use_bias=False)(x)
        x = layers.ReLU()(layers.BatchNormalization()(x))
    return x


def _narrowed(x: KerasTensor, width: int) -> KerasTensor:
    """Fewer channels before a map is enlarged or joined, which is where the time goes."""
    return layers.Conv2D(width, 1, use_bias=False)(x) if x.shape[-1] > width else x


def _enlarged(x: KerasTensor, like: KerasTensor) -> KerasTensor:
    """In float32, since TensorFlow has no working gradient for resizing in float16."""
    size = like.shape[1:3]
    return x if x.shape[1:3] == size else layers.Resizing(*size, dtype="float32")(x)


def _dropped(x: KerasTensor, s: UnetSettings) -> KerasTensor:
    return layers.SpatialDropout2D(s.dropout)(x) if s.dropout else x
