"""The folder in which finished stages are kept."""

import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

from oof.errors import OutfoldError
from oof.store.atomic import DRAFT, replacing
from oof.store.keys import checksums, digest, digest_files
from oof.store.stage import Stage

FORMAT = 2
MARKER = "outfold.json"
MANIFEST = "manifest.json"
T = TypeVar("T")


@dataclass(frozen=True)
class Store:
    root: Path

    def __post_init__(self) -> None:
        found = _read_json(self.root / MARKER).get("format", FORMAT)
        if found not in range(1, FORMAT + 1):
            raise OutfoldError(
                f"{self.root}: this work folder has format {found} and this outfold reads "
                f"format {FORMAT}; upgrade outfold or pass another --workdir"
            )

    def exists(self) -> bool:
        return bool(_read_json(self.root / MARKER))

    def create(self) -> None:
        if _read_json(self.root / MARKER).get("format") != FORMAT:
            with replacing(self.root / MARKER) as draft:
                draft.write_text(json.dumps({"format": FORMAT}))

    def folder(self, stage: Stage) -> Path:
        own = stage.home or self.root / stage.kind / stage.key
        former = (self.root / key for key in stage.former_keys if not own.exists())
        return next(filter(Path.exists, former), own)

    def migrate(self, stage: Stage) -> None:
        """Move what an earlier format kept of this stage to its present key."""
        found, own = self.folder(stage), self.root / stage.kind / stage.key
        if stage.former_keys and found != own:
            self.create()
            own.parent.mkdir(exist_ok=True)
            with FileLock(own.with_suffix(".lock")):
                if not own.exists():
                    found.rename(own)

    def manifests(self, kind: str) -> dict[Path, dict[str, Any]]:
        """Of the finished stages of one kind, by folder."""
        files = (self.root / kind).glob(f"*/{MANIFEST}")
        found = {file.parent: _read_json(file) for file in files}
        return {folder: manifest for folder, manifest in found.items() if "inputs" in manifest}

    def has(self, stage: Stage) -> bool:
        """Whether the stage is finished and every file of it is still as it was written."""
        if stage.home:
            return True
        folder = self.folder(stage)
        recorded = _read_json(folder / MANIFEST).get("files")
        return bool(recorded) and recorded == checksums(folder, MANIFEST)

    def build(self, stage: Stage) -> None:
        """Make the stage, unless another run does so first. Its needs must be finished."""
        self.create()
        folder = self.root / stage.kind / stage.key
        draft = folder.with_suffix(".partial")
        folder.parent.mkdir(exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if self.has(stage):
                return
            draft.mkdir(exist_ok=True)
            for leftover in list(draft.rglob(f"{DRAFT}*")):  # of a killed attempt
                shutil.rmtree(leftover, ignore_errors=True)
            stage.make(draft, *map(self.folder, stage.needs))
            files = checksums(draft, MANIFEST)
            manifest = {"title": stage.name, "inputs": stage.input_keys, "files": files}
            (draft / MANIFEST).write_text(json.dumps(manifest, indent=1))
            shutil.rmtree(folder, ignore_errors=True)
            draft.rename(folder)

    def why_stale(self, stage: Stage) -> str:
        """What sets an unfinished stage apart from the nearest finished one of its name."""
        if self.folder(stage).exists():
            return "a file is damaged"
        changes = [
            [name for name, key in stage.input_keys.items() if old["inputs"].get(name) != key]
            for old in self.manifests(stage.kind).values()
            if old.get("title") == stage.name
        ]
        nearest = min(changes, key=len, default=None)
        return f"changed: {', '.join(nearest)}" if nearest else "not made yet"

    def digest_files(self, paths: Sequence[Path]) -> str:
        """One hash of many files' bytes."""
        return self._remembered("content", paths, digest_files)

    def digest_each(self, paths: Sequence[Path]) -> list[str]:
        return self._remembered("each", paths, lambda files: [digest_files([f]) for f in files])

    def _remembered(
        self, name: str, paths: Sequence[Path], compute: Callable[[Sequence[Path]], T]
    ) -> T:
        """The files are read again only if the file system saw one change."""
        stats = (path.stat() for path in paths)
        stamp = digest([(s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in stats])
        note = self.root / "digests" / f"{stamp}.json"
        known = _read_json(note)
        if name not in known:
            known[name] = compute(paths)
            if self.exists():
                with replacing(note) as draft:
                    draft.write_text(json.dumps(known))
        return known[name]


def _read_json(path: Path) -> dict[str, Any]:
    """An absent or damaged note reads as empty, so that what it describes is made again."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
