"""The options of a run, and the work folder and the workers that they name."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from ensemble.pipeline import runner
from ensemble.pipeline.workers import Workers
from oof.errors import OutfoldError
from oof.store import Stage, Store
from oof.store.atomic import is_writable


@dataclass(frozen=True)
class Options:
    """What the commands that run a recipe have in common."""

    recipe: Path
    workdir: Path | None = None
    overrides: Sequence[str] = ()
    jobs: int | None = None
    scheduler: str | None = None
    dry_run: bool = False
    text: str | None = None  # the recipe as it was read earlier, to be used in place of the file

    def choosing(self, candidate: str) -> Self:
        """With this entry of the board in place of the chosen one."""
        choice = f"stack.choose={json.dumps(candidate, ensure_ascii=False)}"
        return replace(self, overrides=[*self.overrides, choice])

    @cached_property
    def recipe_text(self) -> str:
        """As the file was when the job was opened. It may be edited before a submission."""
        return self.text or self.recipe.read_text(encoding="utf-8-sig")


class Workspace:
    """Where a job's stages are kept, and who makes them."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.store = Store((options.workdir or options.recipe.parent / "outfold-work").absolute())
        if not (options.dry_run or is_writable(self.store.root)):
            raise OutfoldError(f"{self.store.root}: cannot write here; pass another --workdir")
        self.workers = Workers(self.store.root, options.jobs, options.scheduler)
        self.early: list[Stage] = []

    def make_early(self, stage: Stage) -> Path | None:
        """The folder of a stage that others are planned from. A dry run may have none."""
        self.early.append(stage)
        if not self.options.dry_run:
            runner.run([stage], self.store, self.workers)
        elif not self.store.has(stage):
            return None
        return self.store.folder(stage)
