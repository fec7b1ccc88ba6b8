"""The folder in which finished stages are kept."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from oof.errors import OutfoldError
from oof.store.atomic import replacing
from oof.store.keys import checksums, digest, digest_files
from oof.store.stage import Stage

FORMAT = 1
MARKER = "outfold.json"
MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Store:
    root: Path

    def __post_init__(self) -> None:
        found = _read_json(self.root / MARKER).get("format", FORMAT)
        if found != FORMAT:
            raise OutfoldError(
                f"{self.root}: this work folder has format {found} and this outfold reads "
                f"format {FORMAT}; upgrade outfold or pass another --workdir"
            )

    def exists(self) -> bool:
        return bool(_read_json(self.root / MARKER))

    def create(self) -> None:
        if not self.exists():
            with replacing(self.root / MARKER) as draft:
                draft.write_text(json.dumps({"format": FORMAT}))

    def folder(self, stage: Stage) -> Path:
        return self.root / stage.kind / stage.key

    def has(self, stage: Stage) -> bool:
        """Whether the stage is finished and every file of it is still as it was written."""
        folder = self.folder(stage)
        recorded = _read_json(folder / MANIFEST).get("files")
        return bool(recorded) and recorded == checksums(folder, MANIFEST)

    def build(self, stage: Stage) -> None:
        """Make the stage, unless another run does so first. Its needs must be finished."""
        self.create()
        folder = self.folder(stage)
        draft = folder.with_suffix(".partial")
        folder.parent.mkdir(exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if self.has(stage):
                return
            draft.mkdir(exist_ok=True)
            stage.make(draft, *map(self.folder, stage.needs))
            files = checksums(draft, MANIFEST)
            manifest = {"title": stage.title, "inputs": stage.input_keys, "files": files}
            (draft / MANIFEST).write_text(json.dumps(manifest, indent=1))
            shutil.rmtree(folder, ignore_errors=True)
            draft.rename(folder)

    def why_stale(self, stage: Stage) -> str:
        """What sets an unfinished stage apart from the nearest finished one of its title."""
        if self.folder(stage).exists():
            return "a file is damaged"
        manifests = map(_read_json, (self.root / stage.kind).glob(f"*/{MANIFEST}"))
        changes = [
            [name for name, key in stage.input_keys.items() if old["inputs"].get(name) != key]
            for old in manifests
            if old.get("title") == stage.title and "inputs" in old
        ]
        nearest = min(changes, key=len, default=None)
        return f"changed: {', '.join(nearest)}" if nearest else "not made yet"

    def digest_files(self, paths: Sequence[Path]) -> str:
        """The hash of many files' bytes, read again only if the file system saw one change."""
        stats = (path.stat() for path in paths)
        stamp = digest([(s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in stats])
        note = self.root / "digests" / f"{stamp}.json"
        content = _read_json(note).get("content")
        if not content:
            content = digest_files(paths)
            if self.exists():
                with replacing(note) as draft:
                    draft.write_text(json.dumps({"content": content}))
        return content


def _read_json(path: Path) -> dict[str, Any]:
    """An absent or damaged note reads as empty, so that what it describes is made again."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
