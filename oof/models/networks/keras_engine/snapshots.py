"""Opening saved networks to predict."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import keras

from oof import plugins
from oof.arrays import Array
from oof.errors import OutfoldError
from oof.models.networks.keras_engine.backbones import all_layers
from oof.models.networks.keras_engine.precision import policy_for
from oof.models.networks.registry import is_users
from oof.store import digest

_built: dict[str, keras.Model] = {}  # the last network opened, by its architecture


def open_snapshot(path: Path, network: str, precision: str) -> Callable[[Array], Array]:
    """Its forward pass, until the next call. A snapshot with the last one's architecture only
    lends its weights, since Keras is slow to build a model and never frees all of one."""
    code = None
    if is_users(network):
        with suppress(OutfoldError):  # its module is needed only for layers of its own
            code = plugins.source_digest(network)
    try:
        key = digest([_architecture(path), precision, code])
        if key in _built:
            _built[key].load_weights(path)
        else:
            _built.clear()
            _built[key] = _load(path, policy_for(precision))
    except (OSError, ValueError, TypeError, KeyError, BadZipFile) as error:
        raise OutfoldError(
            f"{path}: Keras cannot load it ({type(error).__name__}); it is missing or damaged, "
            "or has a Lambda layer or a class that is not registered with Keras"
        ) from error
    return _built[key].predict_on_batch


def _architecture(path: Path) -> str:
    """Without the numbers that Keras gives to names and objects, which differ by process."""
    with ZipFile(path) as archive:
        config = archive.read("config.json").decode()
    return re.sub(r'_\d+"', '"', re.sub(r', "shared_object_id": \d+', "", config))


def _load(path: Path, policy: str) -> keras.Model:
    model = keras.saving.load_model(path, compile=False, safe_mode=True)
    for layer in all_layers(model):
        # It may have been trained in a precision that this machine only emulates.
        if layer.dtype_policy.name not in ("float32", policy):
            layer.dtype_policy = policy
    return model
