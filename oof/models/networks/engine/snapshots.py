"""Opening saved networks to predict."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import keras

from oof import plugins
from oof.arrays import Array
from oof.errors import OutfoldError
from oof.models.networks.engine.backbones import all_layers
from oof.models.networks.engine.precision import policy_for
from oof.models.networks.registry import is_users


class Snapshots:
    """Snapshots of one network. The first builds the model, and the others only lend weights."""

    def __init__(self, network: str, precision: str) -> None:
        self._policy = policy_for(precision)
        self._model: keras.Model | None = None
        if is_users(network):
            with suppress(OutfoldError):  # its module is needed only for layers of its own
                plugins.load(network)

    def open(self, path: Path) -> Callable[[Array], Array]:
        try:
            if self._model is None:
                self._model = self._load(path)
            else:
                self._model.load_weights(path)
        except (OSError, ValueError, TypeError, KeyError, BadZipFile) as error:
            raise OutfoldError(
                f"{path}: Keras cannot load it ({type(error).__name__}); it is missing or damaged, "
                "or has a Lambda layer or a class that is not registered with Keras"
            ) from error
        return self._model.predict_on_batch

    def _load(self, path: Path) -> keras.Model:
        model = keras.saving.load_model(path, compile=False, safe_mode=True)
        for layer in all_layers(model):
            # It may have been trained in a precision that this machine only emulates.
            if layer.dtype_policy.name not in ("float32", self._policy):
                layer.dtype_policy = self._policy
        return model
