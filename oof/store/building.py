"""One stage's folder: filling it whole or not at all, and telling whether it is still whole."""

import json
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from oof.errors import OutfoldError
from oof.store.atomic import DRAFT, read_json
from oof.store.keys import checksums, digest_files

MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Builder:
    """All that it takes to make a stage whose needs are finished."""

    folder: Path
    title: str
    input_keys: Mapping[str, str]
    make: Callable[..., None]
    needs: tuple[Path, ...]

    def __call__(self, check: Callable[[], None] = lambda: None) -> None:
        """`check` may refuse the result, before it is kept."""
        folder, draft = self.folder, self.folder.with_suffix(".partial")
        folder.parent.mkdir(exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if is_whole(folder):
                return
            draft.mkdir(exist_ok=True)
            for leftover in list(draft.rglob(f"{DRAFT}*")):  # of a killed attempt
                shutil.rmtree(leftover, ignore_errors=True)
            (draft / MANIFEST).write_text(json.dumps({"title": self.title}))  # for `clean`
            self.make(draft, *self.needs)
            try:
                check()
            except OutfoldError:
                shutil.rmtree(draft)  # or the next attempt would go on from its checkpoint
                raise
            files = checksums(draft, MANIFEST)
            manifest = {"title": self.title, "inputs": self.input_keys, "files": files}
            (draft / MANIFEST).write_text(json.dumps(manifest, indent=1))
            if folder.exists():
                _carry_over(folder, draft)
                shutil.rmtree(folder)
            draft.rename(folder)


def is_whole(folder: Path) -> bool:
    """Files that someone has saved beside the stage's own do not count."""
    recorded = read_json(folder / MANIFEST).get("files", {})
    return bool(recorded) and all(_matches(folder / name, key) for name, key in recorded.items())


def users_files(folder: Path) -> list[Path]:
    """What someone has saved in a finished stage's folder, and the CSV files edited there."""
    recorded = read_json(folder / MANIFEST).get("files", {})

    def is_users(file: Path) -> bool:
        name = file.relative_to(folder).as_posix()
        if name in recorded:
            return file.suffix == ".csv" and not _matches(file, recorded[name])
        return name != MANIFEST and not file.name.startswith(".")

    return [file for file in sorted(folder.rglob("*")) if file.is_file() and is_users(file)]


def _carry_over(damaged: Path, draft: Path) -> None:
    for file in users_files(damaged):
        kept = draft / file.relative_to(damaged)
        if kept.exists() and (file.suffix != ".csv" or _matches(kept, digest_files([file]))):
            continue  # the stage's own, which a damaged manifest no longer lists
        while kept.exists() or (kept.name != file.name and file.with_name(kept.name).exists()):
            kept = kept.with_stem(f"{kept.stem}.edited")
        kept.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file, kept)


def _matches(file: Path, checksum: str) -> bool:
    return file.is_file() and digest_files([file]) == checksum
