"""The exported folder: its format and its checksums."""

import atexit
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from oof.errors import OutfoldError, some
from oof.store import checksums, digest_files

FORMAT = 2
SPEC, CONTENTS = "model.json", "export.json"
STACKER = "stacker.json"  # what `Stacker.save` writes in place of SPEC
M = TypeVar("M", bound=BaseModel)


class Version(BaseModel):
    format: int


class Contents(Version):
    task: str
    files: dict[str, str]  # the checksum of each file, by its path below the folder


def read_json(schema: type[M], file: Path) -> M:
    try:
        return schema.model_validate_json(file.read_bytes())
    except (FileNotFoundError, ValidationError) as error:
        raise _damaged(file.parent, [file.name]) from error


def open_export(folder: Path) -> tuple[str, Path]:
    """An export's task, and a folder that holds its files as they were written and no others."""
    if not any((folder / name).is_file() for name in (CONTENTS, SPEC, STACKER)):
        raise OutfoldError(f"{folder}: not an export; make one with `outfold export`")
    found = read_json(Version, folder / CONTENTS).format
    if found not in range(1, FORMAT + 1):
        raise OutfoldError(
            f"{folder}: this export has format {found}, not {FORMAT}; upgrade outfold"
        )
    contents = read_json(Contents, folder / CONTENTS)
    listed = contents.files
    if not {SPEC, STACKER} & listed.keys():
        raise _damaged(folder, [CONTENTS])
    present = {f.relative_to(folder).as_posix() for f in folder.rglob("*") if f.is_file()}
    damaged = [n for n in listed if n not in present or digest_files([folder / n]) != listed[n]]
    if damaged:
        raise _damaged(folder, damaged)
    # Models find their parts by listing their folders, where a Mac leaves files like ._blend.npz.
    read = tuple({f"{name.partition('/')[0]}/" for name in listed})
    if any(n.startswith(read) and "__pycache__" not in n for n in present - listed.keys()):
        return contents.task, _copy_of(folder, [CONTENTS, *listed])
    return contents.task, folder


def write_export(
    folder: Path, task: str, fill: Callable[[Path], None], offline: bool = False
) -> None:
    """Into a new folder. With `offline` it gets wheels, which have no checksums and may go."""
    folder.mkdir()
    fill(folder)
    contents = Contents(format=FORMAT, task=task, files=checksums(folder))
    (folder / CONTENTS).write_text(contents.model_dump_json(indent=1), encoding="utf-8")
    if offline:
        from ensemble.export.wheels import add_wheels

        add_wheels(folder)


def _damaged(folder: Path, names: list[str]) -> OutfoldError:
    return OutfoldError(f"{folder}: {some(names)} missing or damaged; copy the export again")


def _copy_of(folder: Path, names: list[str]) -> Path:
    """A copy of these files that lasts until Python exits."""
    copy = Path(tempfile.mkdtemp(prefix="outfold-"))
    atexit.register(shutil.rmtree, copy, ignore_errors=True)
    for name in names:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / name, copy / name)
    return copy
