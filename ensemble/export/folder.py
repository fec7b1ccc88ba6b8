"""The exported folder: its format, its checksums, and writing it whole or not at all."""

import json
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from oof.errors import OutfoldError, some
from oof.store import checksums

FORMAT = 2
SPEC, CONTENTS = "model.json", "export.json"


def checked_task(folder: Path) -> str:
    """The task of an export whose files are all as they were written."""
    try:
        contents = json.loads((folder / CONTENTS).read_bytes())
        found = contents["format"]
    except (OSError, ValueError, KeyError) as error:
        raise OutfoldError(f"{folder}: not an export; make one with `outfold export`") from error
    if found not in range(1, FORMAT + 1):
        raise OutfoldError(
            f"{folder}: this export has format {found}, not {FORMAT}; upgrade outfold"
        )
    present = checksums(folder)
    if damaged := [name for name, key in contents["files"].items() if present.get(name) != key]:
        raise OutfoldError(f"{folder}: {some(damaged)} missing or damaged; copy the export again")
    return contents["task"]


def check_destination(folder: Path) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise OutfoldError(f"{folder}: already exists; export to a new or empty folder")


def write_export(folder: Path, task: str, fill: Callable[[Path], None]) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        draft = Path(scratch) / "export"
        draft.mkdir()
        fill(draft)
        contents = {"format": FORMAT, "task": task, "files": checksums(draft)}
        (draft / CONTENTS).write_text(json.dumps(contents, indent=1))
        if folder.exists():
            folder.rmdir()
        shutil.move(draft, folder)
