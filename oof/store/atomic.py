"""Writing a file so that a reader sees all of it or none."""

import errno
import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from oof.errors import OutfoldError

READER_SECONDS = 5
DRAFT = ".outfold-draft-"  # begins the name of a folder that holds an unfinished file


def is_stream(path: Path) -> bool:
    """Whether it is a pipe or a device, such as /dev/stdout."""
    return path.exists() and not path.is_file() and not path.is_dir()


def is_writable(folder: Path) -> bool:
    """Whether files can be made in it, if need be after making it."""
    folder = folder.resolve()
    return os.access(next(each for each in (folder, *folder.parents) if each.exists()), os.W_OK)


@contextmanager
def draft_for(path: Path) -> Iterator[Path]:
    """A temporary path of the same name, from which one rename reaches what `path` leads to."""
    parent = None if is_stream(path) else path.resolve().parent
    if parent:
        parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=DRAFT, dir=parent) as scratch:
        yield Path(scratch, path.absolute().name)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, whose content goes to `path` if the block succeeds.

    A link keeps leading to the same file, a file keeps its permissions, and a pipe is written to.
    """
    with draft_for(path) as draft:
        yield draft
        if is_stream(path):
            with draft.open("rb") as content, _open_stream(path) as stream:
                shutil.copyfileobj(content, stream)
            return
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path.resolve())


def _open_stream(path: Path) -> BinaryIO:
    """Opening a pipe that nothing reads would wait for ever."""
    deadline = time.monotonic() + READER_SECONDS
    while path.is_fifo() and os.name == "posix":
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            if time.monotonic() > deadline:
                raise OutfoldError(f"{path}: nothing reads this pipe; start a reader") from error
            time.sleep(0.05)
        else:
            os.set_blocking(descriptor, True)
            return os.fdopen(descriptor, "wb")
    return path.open("wb")


def write_json(path: Path, note: dict[str, Any]) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(note))


def read_json(path: Path) -> dict[str, Any]:
    """An absent or damaged note reads as empty, so that what it describes is made again."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
