"""Progress bars on a terminal or in a notebook, and plain lines anywhere else."""

import logging
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
log = logging.getLogger("outfold")


def to_stderr(level: int = logging.INFO) -> None:
    log.handlers = [logging.StreamHandler(sys.stderr)]
    log.setLevel(level)
    log.propagate = False
    # Pillow warns from half of the limit on pixels.
    warnings.filterwarnings("ignore", "Image size .* exceeds limit")


@contextmanager
def shown(quiet: bool = False) -> Iterator[None]:
    """Show progress as the commands do, and then leave the caller's logging as it was."""
    handlers, level, propagate = log.handlers, log.level, log.propagate
    to_stderr(logging.WARNING if quiet else logging.INFO)
    try:
        yield
    finally:
        log.handlers, log.propagate = handlers, propagate
        log.setLevel(level)


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def bar(items: Collection[T], title: str) -> Iterable[T]:
    if _in_notebook():  # which shows bars unless it was told to be quiet
        wanted = log.level <= logging.INFO
    else:
        wanted = log.isEnabledFor(logging.INFO) and sys.stderr.isatty()
    if not wanted:
        return items
    from tqdm import tqdm

    return tqdm(items, title, leave=False, ncols=79)
