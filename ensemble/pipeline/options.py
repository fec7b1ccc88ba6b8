"""From a command's options to the job that its recipe describes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ensemble.pipeline.recipe import read_toml, validate
from ensemble.tasks import TASKS
from oof import plugins
from oof.store import Store

if TYPE_CHECKING:
    from ensemble.pipeline.job import Job


@dataclass(frozen=True)
class Options:
    """What the commands that run a recipe have in common."""

    recipe: Path
    workdir: Path | None = None
    overrides: Sequence[str] = ()
    jobs: int | None = None
    scheduler: str | None = None
    dry_run: bool = False

    @property
    def store(self) -> Store:
        return Store((self.workdir or self.recipe.parent / "outfold-work").absolute())

    def open(self) -> "Job":
        raw = read_toml(self.recipe, self.overrides)
        data = raw.get("data")
        # With no valid task, any schema will report it.
        task = TASKS.get(str(data.get("task")) if isinstance(data, dict) else "", TASKS["binary"])
        plugins.search_in(self.recipe.absolute().parent)
        kind = plugins.load(task.job)
        return kind(validate(kind.schema, raw, self.recipe), self)
