"""Writing a file so that a reader sees all of it or none."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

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
            with draft.open("rb") as content, path.open("wb") as stream:
                shutil.copyfileobj(content, stream)
            return
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path.resolve())


def write_json(path: Path, note: dict[str, Any]) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(note))


def read_json(path: Path) -> dict[str, Any]:
    """An absent or damaged note reads as empty, so that what it describes is made again."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
