"""The device that Keras runs on, and mixed precision where that makes it faster."""

from collections.abc import Iterator
from contextlib import contextmanager

import keras

from oof.models.networks import hardware


def policy_for(precision: str) -> str:
    """The name of the Keras policy for a recipe's `precision` on this machine."""
    precision = hardware.choose_precision(precision, _framework(), gpu_name())
    return precision if precision == "float32" else f"mixed_{precision}"


@contextmanager
def building_in(precision: str) -> Iterator[None]:
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(policy_for(precision))
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def gpu_name() -> str | None:
    names = keras.distribution.list_devices()
    return next((name for name in names if name.startswith(("gpu", "cuda"))), None)


def require_gpu_if_any() -> None:
    hardware.refuse_unusable_gpu(_framework(), gpu_name(), "install outfold[gpu]")


def _framework() -> str:
    return f"Keras with {keras.backend.backend()}"
