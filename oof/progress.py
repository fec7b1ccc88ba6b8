"""Progress on a terminal, and plain lines anywhere else."""

import logging
import sys
import warnings
from collections.abc import Collection, Iterable
from typing import TypeVar

T = TypeVar("T")
log = logging.getLogger("outfold")


def to_stderr() -> None:
    log.handlers = [logging.StreamHandler(sys.stderr)]
    log.setLevel(logging.INFO)
    log.propagate = False
    # Pillow warns from half of the limit on pixels.
    warnings.filterwarnings("ignore", "Image size .* exceeds limit")


def bar(items: Collection[T], title: str) -> Iterable[T]:
    if not (log.isEnabledFor(logging.INFO) and sys.stderr.isatty()):
        return items
    from tqdm import tqdm

    return tqdm(items, title, leave=False, ncols=79)
