"""A backbone takes pictures scaled to 0..1, and gives the pooled features of each stage."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

import keras
import numpy as np
from keras import KerasTensor, layers

from oof.errors import OutfoldError
from oof.models.networks.blueprint import Blueprint
from oof.models.networks.engine.precision import building_in
from oof.models.networks.engine.pretrained import keras_normalisation, load_network
from oof.models.networks.registry import IMAGENET_MEAN, IMAGENET_STD, KERAS, is_users

STAGES = 5


@lru_cache(maxsize=1)
def frozen_backbone(blueprint: Blueprint) -> tuple[keras.Model, list[int]]:
    with building_in(blueprint.precision):
        keras.utils.set_random_seed(0)
        image, pooled = backbone(blueprint)
        return keras.Model(image, joined(pooled)), [part.shape[-1] for part in pooled]


def backbone(blueprint: Blueprint, freeze: int = 0) -> tuple[KerasTensor, list[KerasTensor]]:
    """The input and each stage's pooled output, with the first `freeze` stages held fixed."""
    network = load_network(blueprint)
    if blueprint.pretrained and not is_users(blueprint.network):
        ends = stage_ends(network)[-STAGES:]
        if freeze:
            last = network.operations.index(ends[min(freeze, len(ends)) - 1])
            for operation in network.operations[: last + 1]:
                operation.trainable = False
        network = keras.Model(network.inputs[0], [end.output for end in ends])
    image = keras.Input(blueprint.shape, name="image")
    maps = keras.tree.flatten(network(normalised(image, blueprint)))
    return image, [_pooled(each) for each in maps]


def joined(pooled: list[KerasTensor]) -> KerasTensor:
    return layers.Concatenate(dtype="float32")(pooled) if len(pooled) > 1 else pooled[0]


def stage_ends(network: keras.Model) -> list[keras.Operation]:
    """At each resolution, the last layer that everything passes through."""
    operations = network.operations[1:]
    waiting = Counter(id(x) for op in operations for x in keras.tree.flatten(op.input))
    alive = Counter({id(x): waiting[id(x)] for x in network.inputs})  # uses still to come
    ends: list[keras.Operation] = []
    for operation in operations:
        alive -= Counter(map(id, keras.tree.flatten(operation.input)))
        if not alive and not isinstance(operation, layers.ZeroPadding2D):
            if ends and operation.output.shape[1] > 0.7 * ends[-1].output.shape[1]:
                ends.pop()
            ends.append(operation)
        alive[id(operation.output)] = waiting[id(operation.output)]
    return ends


def all_layers(layer: keras.Layer) -> Iterator[keras.Layer]:
    yield layer
    for inner in getattr(layer, "layers", ()):
        yield from all_layers(inner)


def _pooled(features: KerasTensor) -> KerasTensor:
    kinds = {2: layers.Identity, 3: layers.GlobalAveragePooling1D, 4: layers.GlobalAveragePooling2D}
    return kinds[len(features.shape)](dtype="float32")(features)


def normalised(image: KerasTensor, blueprint: Blueprint) -> KerasTensor:
    bands, expected = blueprint.shape[2], blueprint.expected or ((0.0,), (1.0,))
    blue_first = False
    if blueprint.network.startswith(KERAS):
        expected, blue_first = keras_normalisation(blueprint.network)
    if blueprint.asked and {len(values) for values in blueprint.asked} - {1, bands}:
        raise OutfoldError(f"mean and std need one number, or one for each of {bands} bands")
    x = image
    if blueprint.measured and not blueprint.asked:
        # Give each band the brightness and contrast of a photograph.
        gain = np.mean(IMAGENET_STD) / np.array(blueprint.measured[1])
        x = _rescaled(x, gain, np.mean(IMAGENET_MEAN) - gain * blueprint.measured[0])
    if blue_first and bands >= 3:
        x = keras.ops.take(x, [2, 1, 0, *range(3, bands)], axis=-1)
    mean, std = (np.resize(values, bands) for values in blueprint.asked or expected)
    return _rescaled(x, 1 / std, -mean / std)


def _rescaled(x: KerasTensor, scale: np.ndarray, offset: np.ndarray) -> KerasTensor:
    """In float32: bfloat16 would keep only 8 bits of a 16-bit picture before it is centred."""
    return layers.Rescaling(scale.tolist(), offset.tolist(), dtype="float32")(x)
