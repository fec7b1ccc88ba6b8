"""Building a named network and giving it its weights."""

from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
from safetensors.numpy import load_file

from oof import plugins
from oof.errors import OutfoldError, some
from oof.models.networks.hardware import gist
from oof.models.networks.keras_engine.applications import bare
from oof.models.networks.keras_engine.normalisation import scales_itself, widen
from oof.models.networks.registry import ARCHITECTURES, ENGINE, KERAS, is_users
from oof.models.networks.spec import BackboneSpec
from oof.models.networks.weights import in_backbone

TIMM_NAMES = {
    "kernel": "weight",
    "bias": "bias",
    "gamma": "weight",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}


def load_network(spec: BackboneSpec) -> keras.Model:
    """The network alone: it takes normalised pictures and gives a map of features."""
    name, shape, file = spec.network, spec.shape, spec.weights
    # Published weights are for three bands; a user's own are for what the user's function builds.
    adapts = spec.pretrained and shape[2] != 3 and not is_users(name)
    model = _build(name, (*shape[:2], 3) if adapts else shape, spec.pretrained and not file)
    if file and file.suffix == ".safetensors":
        load_timm(model, file, name)
    elif file:
        try:
            model.load_weights(file)
        except (ValueError, OSError, KeyError) as error:
            raise OutfoldError(f"the weights file does not fit {name} ({gist(error)})") from error
    if adapts and not scales_itself(name):
        colour, model = model, _build(name, shape, download=False)
        for source, variable in zip(colour.get_weights(), model.weights, strict=True):
            variable.assign(source if source.shape == variable.shape else widen(source, shape[2]))
    return model


def _build(name: str, shape: Sequence[int], download: bool) -> keras.Model:
    if name in ARCHITECTURES:
        return plugins.load(f"{ENGINE}.{ARCHITECTURES[name].builder}")(shape)
    if is_users(name):
        model = plugins.load(name)(tuple(shape))
        if not isinstance(model, keras.Model):
            raise OutfoldError(f"{name} returned {type(model).__name__}; return a keras.Model")
        return model
    try:
        return bare(name.removeprefix(KERAS), shape, "imagenet" if download else None)
    except Exception as error:  # Keras raises a plain Exception for a failed download
        raise OutfoldError(
            f"cannot build {name} ({gist(error)}); check `size`, or set `weights` to a local file"
        ) from error


def load_timm(model: keras.Model, file: Path, network: str) -> None:
    """Every variable must find its tensor and every tensor its variable."""
    tensors = {name: value for name, value in load_file(file).items() if in_backbone(name)}
    misfits = []
    for layer in model.layers:
        for variable in layer.weights:
            name = f"{layer.name.replace('-', '.')}.{TIMM_NAMES[variable.name]}"
            value = tensors.pop(name, np.empty(0)).astype(np.float32)
            value = value.transpose(2, 3, 1, 0) if value.ndim == 4 else value
            if value.shape == variable.shape:
                variable.assign(value)
            else:
                misfits.append(name)
    if misfits or tensors:
        raise OutfoldError(
            f"these weights are not timm's for {network}: {some([*misfits, *tensors])} do not fit; "
            "check `network` and `weights`"
        )
