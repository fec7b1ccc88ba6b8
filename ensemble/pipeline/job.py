"""What the commands need of a recipe's job. Each kind of task adds its second level."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl
from pydantic import BaseModel, TypeAdapter

from ensemble.export.base_models import save_models
from ensemble.pipeline.job_data import JobData
from ensemble.pipeline.options import Workspace
from ensemble.pipeline.reading import DataReader
from ensemble.pipeline.recipe import Recipe
from ensemble.pipeline.task import Task
from ensemble.selection.board import Board
from ensemble.selection.selector import Selector, Trial
from ensemble.submissions.sample import Sample
from oof import plugins
from oof.arrays import Array
from oof.data.names import locate
from oof.errors import OutfoldError, some, suggest
from oof.metrics import Metric, Resampler, Scores
from oof.metrics.base import rows_of
from oof.metrics.names import is_custom
from oof.store import Stage

BOARD, DECISION, HELD_OUT = "board.json", "decision.json", "held_out.npy"


class Job(ABC):
    schema: ClassVar[type[Recipe]]
    reader: ClassVar[type[DataReader]] = DataReader

    def __init__(self, recipe: Any, task: Task, workspace: Workspace, data: JobData) -> None:
        self.recipe, self.task, self.data, self.shared = recipe, task, data, data.shared
        self.options, self.store = workspace.options, workspace.store
        self.workers, self._early = workspace.workers, workspace.early
        self.metric_name: str = recipe.data.metric

    @abstractmethod
    def second_level(self) -> Sequence[Stage]:
        """The stages after the base models'. The one named "board" calls `save_verdict`."""

    @property
    @abstractmethod
    def metric(self) -> Metric: ...

    @abstractmethod
    def submission(self, probabilities: bool) -> pl.DataFrame: ...

    @abstractmethod
    def export(self, folder: Path) -> None:
        """Write what this task's `ExportedModel` opens."""

    @cached_property
    def stages(self) -> dict[str, Stage]:
        """Those whose folders the commands read, by name."""
        tables = (stage for plan in self.data.plans.values() for stage in (plan.oof, plan.test))
        return {s.name: s for s in (*self._early, *filter(None, tables), *self.second_level())}

    @property
    def goals(self) -> list[Stage]:
        return [*self._early, *self.stages.values()]

    def folder(self, stage: str) -> Path:
        return self.store.folder(self.stages[stage])

    def oof_stages(self, names: Collection[str]) -> tuple[Stage, ...]:
        return tuple(filter(None, (self.data.plans[name].oof for name in names)))

    def test_stages(self, names: Collection[str]) -> tuple[Stage, ...]:
        return tuple(filter(None, (self.data.plans[name].test for name in names)))

    def export_stages(self) -> Sequence[Stage]:
        """What `export` reads beside `stages`."""
        plans = self.data.plans.values()
        return [stage for plan in plans for stage in (*plan.final_fits, *plan.shared.values())]

    def export_models(self, folder: Path, names: Collection[str]) -> None:
        """Those of the named base models that outfold trained."""
        data, models = self.data, self.recipe.trained
        plans = {name: data.plans[name] for name in names if name in models}
        image = self.recipe.data.image
        save_models(folder, models, plans, data.train, self.store, data.labels.id, image)

    def published(self) -> dict[str, Path]:
        """The folders of base predictions that a user may want, by name."""
        return {name: self.folder(name) for name, s in self.stages.items() if s.kind == "tables"}

    def write_tables(self, folder: Path) -> list[Path]:
        """Write the chosen candidate's OOF and test predictions, as a recipe imports them."""
        raise OutfoldError(f"{self.options.recipe}: the {self.task.name} task has no tables")

    @property
    def input_paths(self) -> list[Path]:
        own = (file for path in self.code() for file in plugins.input_files(path))
        return [self.options.recipe, self.data.fold_file, *self.recipe.paths(), *own]

    def code(self) -> list[str]:
        """The import paths of the code that the recipe names."""
        metric = [self.metric_name] if is_custom(self.metric_name) else []
        return [*metric, *(path for model in self.recipe.trained.values() for path in model.code())]

    def check_submittable(self) -> None:
        """Refuse, before any work is done, a recipe that cannot end in a submission."""
        recipe = self.options.recipe
        if lacking := [name for name, base in self.recipe.imported.items() if not base.test]:
            raise OutfoldError(f"{recipe}: {some(lacking)} has no test predictions; add `test`")
        if not self.data.is_predictable:
            raise OutfoldError(f"{recipe}: no test rows; set [data] test_images")

    def label_positions(self, names: Sequence[str], key: str) -> list[int]:
        labels = self.data.truth.labels
        for name in names:
            if name not in labels:
                hint = suggest(name, labels)
                raise OutfoldError(f"{self.options.recipe}: {key}: no label {name!r}; {hint}")
        return locate(names, labels).tolist()

    @property
    def scored_truth(self) -> Array:
        """Of the shared rows, as the metric takes it."""
        return self.shared.truth.y

    @cached_property
    def resampler(self) -> Resampler:
        return Resampler(self.shared.folds, self.shared.groups)

    def select(
        self,
        candidates: Mapping[str, Array],
        rules: Mapping[str, Callable[..., Sequence[Any]]],
        meeting: str | None = None,
    ) -> tuple[Board, Trial]:
        with self.workers.local() as pool:
            return Selector(
                candidates,
                self.shared.status,
                self.scored_truth,
                self.shared.truth.cell_weights,
                self.resampler,
                self.metric_name,
                self.metric,
                losses={},
                rules=rules,
                each=pool.map,
                meeting=meeting,
            ).verdict(self.recipe.stack.choose)

    def rescored(self, ids: list[str], groups: Array | None) -> Scores:
        """The chosen candidate's cross-fitted score on some of the shared rows."""
        rows = locate(ids, self.shared.truth.ids)
        resampler = Resampler(np.zeros(len(ids), np.intp), groups)
        y, weights = self.scored_truth[rows], rows_of(self.shared.truth.cell_weights, rows)
        return self.metric.resampled(y, self.held_out()[rows], resampler, weights)

    def save_verdict(self, out: Path, board: Board, decision: BaseModel, held_out: Array) -> None:
        (out / BOARD).write_text(board.model_dump_json(indent=1), encoding="utf-8")
        (out / DECISION).write_text(decision.model_dump_json(), encoding="utf-8")
        np.save(out / HELD_OUT, held_out)

    def board(self) -> Board:
        return Board.model_validate_json((self.folder("board") / BOARD).read_bytes())

    def decision(self, kind: Any) -> Any:
        return TypeAdapter(kind).validate_json((self.folder("board") / DECISION).read_bytes())

    def held_out(self) -> Array:
        """What the metric scores for each scored row, with every choice cross-fitted."""
        return np.load(self.folder("board") / HELD_OUT)

    def layout(self, columns: Sequence[str]) -> dict[str, Any]:
        """A submission's id column and header: the sample's, or else the labels' id and these."""
        id_column = self.data.labels.id
        sample = self.data.sample or Sample((id_column, *columns), id_column, [])
        return {"task": self.task.name, "id": sample.id, "header": tuple(sample.header)}
