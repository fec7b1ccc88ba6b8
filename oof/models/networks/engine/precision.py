"""Mixed precision, where the hardware makes it faster."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import keras


def policy_for(precision: str) -> str:
    """The name of the Keras policy for a recipe's `precision` on this machine."""
    if precision == "auto":
        precision = "float16" if _has_gpu() else "bfloat16" if _has_bfloat16() else "float32"
    return precision if precision == "float32" else f"mixed_{precision}"


@contextmanager
def building_in(precision: str) -> Iterator[None]:
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(policy_for(precision))
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def _has_gpu() -> bool:
    return any(name.startswith(("gpu", "cuda")) for name in keras.distribution.list_devices())


def _has_bfloat16() -> bool:
    """Other processors emulate it, many times slower than float32."""
    info = Path("/proc/cpuinfo")
    return info.exists() and bool({"avx512_bf16", "amx_bf16"} & set(info.read_text().split()))
