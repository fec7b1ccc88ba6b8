"""Which device and precision an engine uses, and what it says when it cannot."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from oof import devices
from oof.errors import OutfoldError

log = logging.getLogger("outfold")
# PyTorch's and TensorFlow's own errors, and the words of CUDA, cuBLAS, cuDNN and PyTorch on a CPU.
OUT_OF_MEMORY = re.compile(
    "OutOfMemoryError|ResourceExhaustedError|out of memory|_ALLOC_FAILED|can't allocate memory"
)


def choose_precision(asked: str, framework: str, gpu: str | None) -> str:
    """The precision for a recipe's `precision` on this machine. `gpu` is the card's name."""
    if asked == "auto":
        asked = "float16" if gpu else "bfloat16" if devices.cpu_has_bfloat16() else "float32"
    _log_once(f"Worker {os.getpid()}: {framework} on {gpu or 'the CPU'} in {asked}")
    return asked


def refuse_unusable_gpu(framework: str, gpu: str | None, fix: str) -> None:
    if not gpu and devices.visible_gpus() and devices.installed_gpus():
        raise OutfoldError(
            f"this machine has a GPU that {framework} cannot use; {fix}, or set "
            "CUDA_VISIBLE_DEVICES=-1 to train on the CPU"
        )


@contextmanager
def naming_batch_size(name: str, batch_size: int) -> Iterator[None]:
    """Turns a framework's lack of memory into a message with the fix."""
    try:
        yield
    except Exception as error:
        if not OUT_OF_MEMORY.search(f"{type(error).__name__}: {error}"):
            raise
        raise OutfoldError(
            f"{name}: the device is out of memory; lower `batch_size` (now {batch_size}) or `size`"
        ) from None


def gist(error: Exception) -> str:
    """A framework's message, on one line."""
    return " ".join(str(error).split())[:200]


@cache
def _log_once(line: str) -> None:
    log.info(line)
