"""Freeing the stages that no recipe uses. When in doubt, a stage is kept."""

import shutil
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from ensemble.commands.uses import Use, read_uses, refuse_while_running
from ensemble.pipeline.job import Job
from oof.store import digest, walk
from oof.store.atomic import read_json
from oof.store.building import MANIFEST, users_files

STAGE_FOLDER = "*/" + "[0-9a-f]" * 20


@dataclass(frozen=True)
class Unused:
    folder: Path
    title: str
    size: int  # in bytes


class Cleaning:
    """With `forget_missing`, recipes that are no longer where they ran keep nothing."""

    def __init__(self, job: Job, forget_missing: bool = False) -> None:
        self._job, self._root, self._forget = job, job.store.root.resolve(), forget_missing

    def missing_recipes(self) -> list[str]:
        """Those that keep their stages, since they may only have been moved or renamed."""
        uses = self._standing_uses().values()
        return sorted({Path(use.recipe).name for use in uses if self._is_missing(use)})

    def unused(self) -> list[Unused]:
        job, root = self._job, self._root
        kept = {job.store.folder(s).name for s in walk([*job.goals, *job.export_stages()])}
        kept.update(key for use in self._standing_uses().values() for key in use.stages)
        found = []
        for folder in [*root.glob(STAGE_FOLDER), *root.glob(STAGE_FOLDER + ".partial")]:
            manifest = read_json(folder / MANIFEST)
            needed = folder.stem in kept or manifest.get("former key") in kept
            if needed or not folder.is_dir() or ("files" in manifest and users_files(folder)):
                continue
            title = manifest.get("title", folder.parent.name) + " (unfinished)" * bool(
                folder.suffix
            )
            found.append(Unused(folder, title, sum(f.lstat().st_size for f in folder.rglob("*"))))
        return sorted(found, key=lambda stage: stage.title) if job.store.exists() else []

    def free(self, agreed: Collection[Unused]) -> None:
        """A run may have claimed some of these while the user was asked."""
        refuse_while_running(self._root)
        for stage in set(agreed) & set(self.unused()):
            shutil.rmtree(stage.folder)
            stage.folder.with_suffix(".lock").unlink(missing_ok=True)
        for note in read_uses(self._root).keys() - self._standing_uses().keys():
            note.unlink()

    def _standing_uses(self) -> dict[Path, Use]:
        """Each recipe's last run of each variant, its last finished one, and any run whose text a
        recipe file still has."""
        uses = dict(sorted(read_uses(self._root).items(), key=lambda item: item[1].time))
        last = {(u.recipe, u.variant): note for note, u in uses.items()}
        finished = {(u.recipe, u.variant): note for note, u in uses.items() if u.finished}
        latest = {*last.values(), *finished.values()}
        folders = {(self._root / use.recipe).parent for use in uses.values()}
        texts = {
            digest(file.read_text(encoding="utf-8-sig", errors="replace"))
            for folder in {self._job.options.recipe.parent, *folders}
            for file in filter(Path.is_file, folder.glob("*.toml"))
        }
        return {
            note: use
            for note, use in uses.items()
            if use.text in texts
            or (note in latest and not (self._forget and self._is_missing(use)))
        }

    def _is_missing(self, use: Use) -> bool:
        return not (self._root / use.recipe).exists()
