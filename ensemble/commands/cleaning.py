"""Which recipes use which stages, and freeing the rest."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ensemble.pipeline.job import Job
from oof.errors import OutfoldError
from oof.store import Stage, digest, replacing, walk

USES = "uses"
STAGE_FOLDER = "*/" + "[0-9a-f]" * 20


@contextmanager
def in_use(job: Job, goals: Sequence[Stage]) -> Iterator[None]:
    """Note what the recipe needs, and keep `clean` away meanwhile.

    A recipe has two notes: for its last run with --set, and for its last run without.
    """
    root = job.store.root
    recipe = os.path.relpath(job.options.recipe, root)
    note = {"recipe": recipe, "stages": [stage.key for stage in walk(goals)]}
    with replacing(root / USES / f"{digest([recipe, bool(job.options.overrides)])}.json") as draft:
        draft.write_text(json.dumps(note))
    lock = root / USES / f"{uuid.uuid4().hex}.lock"
    try:
        with FileLock(lock):
            yield
    finally:
        lock.unlink(missing_ok=True)


def unused(job: Job) -> dict[Path, int]:
    """The stage folders, with their bytes, that neither this job nor a known recipe needs."""
    root = job.store.root
    kept = {job.store.folder(stage).name for stage in walk(job.goals)}
    for file in (root / USES).glob("[!.]*.json"):
        try:
            note = json.loads(file.read_bytes())
        except ValueError as error:
            raise OutfoldError(f"{file}: damaged; delete it and run your recipes again") from error
        if (root / note["recipe"]).exists():
            kept.update(note["stages"])
    folders = [*root.glob(STAGE_FOLDER), *root.glob(STAGE_FOLDER + ".partial")]
    return {
        folder: sum(file.stat().st_size for file in folder.rglob("*"))
        for folder in sorted(folders)
        if folder.stem not in kept and folder.is_dir() and job.store.exists()
    }


def free(root: Path, folders: Sequence[Path]) -> None:
    for lock in (root / USES).glob("*.lock"):
        try:
            with FileLock(lock, timeout=0):
                pass
        except Timeout as error:
            raise OutfoldError(f"{root}: a run is using it; clean when that has ended") from error
        lock.unlink(missing_ok=True)
    for folder in folders:
        shutil.rmtree(folder)
        folder.with_suffix(".lock").unlink(missing_ok=True)
