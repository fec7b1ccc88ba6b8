"""The folder in which finished stages are kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

from oof.errors import OutfoldError
from oof.store.atomic import read_json, write_json
from oof.store.building import MANIFEST, Builder, is_whole
from oof.store.keys import digest, digest_files
from oof.store.stage import Stage

FORMAT = 2
MARKER = "outfold.json"
T = TypeVar("T")


@dataclass(frozen=True)
class Store:
    root: Path

    def __post_init__(self) -> None:
        found = read_json(self.root / MARKER).get("format", FORMAT)
        if found not in range(1, FORMAT + 1):
            raise OutfoldError(
                f"{self.root}: this work folder has format {found} and this outfold reads "
                f"format {FORMAT}; upgrade outfold or pass another --workdir"
            )

    def exists(self) -> bool:
        return bool(read_json(self.root / MARKER))

    def create(self) -> None:
        if read_json(self.root / MARKER).get("format") != FORMAT:
            write_json(self.root / MARKER, {"format": FORMAT})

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
                    # Other recipes' notes for `clean` still know it by its former key.
                    write_json(
                        found / MANIFEST, read_json(found / MANIFEST) | {"former key": found.name}
                    )
                    found.rename(own)

    def manifests(self, kind: str) -> dict[Path, dict[str, Any]]:
        """Of the finished stages of one kind, by folder."""
        files = (self.root / kind).glob(f"*/{MANIFEST}")
        found = {file.parent: read_json(file) for file in files}
        return {folder: manifest for folder, manifest in found.items() if "inputs" in manifest}

    def has(self, stage: Stage) -> bool:
        """Whether the stage is finished and every file of it is still as it was written."""
        return bool(stage.home) or is_whole(self.folder(stage))

    def build(self, stage: Stage) -> None:
        """Make the stage, unless another run does so first. Its needs must be finished."""
        self.builder(stage)()

    def builder(self, stage: Stage) -> Builder:
        """`build` as a task for another process, without the stages that lie behind this one."""
        self.create()
        folder, needs = self.root / stage.kind / stage.key, tuple(map(self.folder, stage.needs))
        return Builder(folder, stage.name, stage.input_keys, stage.make, needs)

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
        known = read_json(note)
        if name not in known:
            known[name] = compute(paths)
            if self.exists():
                write_json(note, known)
        return known[name]
