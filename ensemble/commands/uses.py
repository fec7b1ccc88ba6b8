"""Notes in the work folder of which recipes use which stages, for `clean` to go by."""

import os
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from ensemble.pipeline.job import Job
from ensemble.pipeline.options import Options
from oof.errors import OutfoldError
from oof.store import Stage, digest, replacing, walk

USES = "uses"


class Use(BaseModel):
    """One run of a recipe. The defaults are those of work folder format 1."""

    recipe: str  # its path from the work folder
    stages: list[str]
    variant: str = ""  # a run replaces only the note of a like one: plain, with --set, and so on
    text: str = ""  # a hash of the recipe, by which a copy or a renamed file is known
    time: float = 0
    finished: bool = True


@contextmanager
def in_use(job: Job, goals: Iterable[Stage], variant: str | None = None) -> Iterator[None]:
    """Note what the run needs, and keep `clean` away meanwhile."""
    root, options = job.store.root, job.options
    job.store.create()
    use = Use(
        recipe=_path_from(root, options.recipe),
        stages=[stage.key for stage in walk(goals)],
        variant=_variant(options) if variant is None else variant,
        text=digest(options.recipe_text),
        time=time.time(),
        finished=False,
    )
    _write(root, use)
    lock = root / USES / f"{uuid.uuid4().hex}.lock"
    try:
        with FileLock(lock):
            yield
    finally:
        lock.unlink(missing_ok=True)
    _write(root, use.model_copy(update={"finished": True}))
    _file(root, use).unlink(missing_ok=True)


def read_uses(root: Path) -> dict[Path, Use]:
    uses = {}
    for file in (root / USES).glob("[!.]*.json"):
        try:
            uses[file] = use = Use.model_validate_json(file.read_bytes())
        except ValidationError as error:
            raise OutfoldError(f"{file}: damaged; delete it and run your recipes again") from error
        if file.stem == digest([use.recipe, True]):  # how format 1 marked a run with --set
            use.variant = "--set"
    return uses


def refuse_while_running(root: Path) -> None:
    for lock in (root / USES).glob("*.lock"):
        try:
            with FileLock(lock, timeout=0):
                pass
        except Timeout as error:
            raise OutfoldError(f"{root}: a run is using it; clean when that has ended") from error
        lock.unlink(missing_ok=True)


def _variant(options: Options) -> str:
    flags = {"--from" if o.startswith("stack.choose=") else "--set" for o in options.overrides}
    return " ".join(sorted(flags))


def _path_from(root: Path, recipe: Path) -> str:
    """Relative, so that both can move together. On Windows, two drives have no such path."""
    root, recipe = root.resolve(), recipe.resolve()
    return os.path.relpath(recipe, root) if root.drive == recipe.drive else str(recipe)


def _file(root: Path, use: Use) -> Path:
    return root / USES / f"{digest([use.recipe, use.variant, use.text, use.finished])}.json"


def _write(root: Path, use: Use) -> None:
    with replacing(_file(root, use)) as draft:
        draft.write_text(use.model_dump_json(), encoding="utf-8")
