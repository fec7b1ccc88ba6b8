"""A backbone takes pictures scaled to 0..1, and gives the pooled features of each stage."""

from collections import Counter
from collections.abc import Iterator

import keras
from keras import KerasTensor, layers

from oof.models.networks.keras_engine.normalisation import normalised
from oof.models.networks.keras_engine.pretrained import load_network
from oof.models.networks.registry import is_users
from oof.models.networks.spec import BackboneSpec

STAGES = 5


def backbone(spec: BackboneSpec, freeze: int = 0) -> tuple[KerasTensor, list[KerasTensor]]:
    """The input and each stage's pooled output, with the first `freeze` stages held fixed."""
    network = load_network(spec)
    if spec.pretrained and not is_users(spec.network):
        ends = stage_ends(network)[-STAGES:]
        # Where fewer stages can be told apart, as in NASNet, the last is still left to train.
        for end in (ends if freeze == STAGES else ends[:-1])[:freeze]:
            freeze_up_to(end, network)
        network = keras.Model(network.inputs[0], [end.output for end in ends])
    image = keras.Input(spec.shape, name="image")
    maps = keras.tree.flatten(network(normalised(image, spec, freeze)))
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


def rate_shares(model: keras.Model, decay: float) -> dict[int, float]:
    """By each variable's `id`: `decay` for the last stage, and once more for each before."""
    network = next(layer for layer in model.layers if isinstance(layer, keras.Model))
    shares: dict[int, float] = {}
    ends, share = stage_ends(network)[-STAGES:-1], decay
    for operation in reversed(network.operations):
        share *= decay if operation in ends else 1
        shares |= {id(variable): share for variable in getattr(operation, "weights", ())}
    return shares


def freeze_up_to(end: keras.Operation, network: keras.Model) -> None:
    for operation in network.operations[: network.operations.index(end) + 1]:
        operation.trainable = False


def all_layers(layer: keras.Layer) -> Iterator[keras.Layer]:
    yield layer
    for inner in getattr(layer, "layers", ()):
        yield from all_layers(inner)


def _pooled(features: KerasTensor) -> KerasTensor:
    kinds = {2: layers.Identity, 3: layers.GlobalAveragePooling1D, 4: layers.GlobalAveragePooling2D}
    return kinds[len(features.shape)](dtype="float32")(features)
