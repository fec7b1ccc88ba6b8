"""What the commands need of a recipe's job. Each kind of task fills in the rest."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl
from pydantic import BaseModel, TypeAdapter

from ensemble.pipeline.job_data import JobData
from ensemble.pipeline.recipe import Recipe
from ensemble.pipeline.sharing import Shared
from ensemble.stacking.board import Board
from ensemble.submissions.sample import Sample
from oof.arrays import Array
from oof.data.names import locate
from oof.metrics import Metric, Resampler, Scores
from oof.store import Stage

BOARD, DECISION, HELD_OUT = "board.json", "decision.json", "held_out.npy"


class Job(JobData, ABC):
    schema: ClassVar[type[Recipe]]

    @property
    @abstractmethod
    def stages(self) -> Sequence[Stage]:
        """What `submission` and `export` read. The last one calls `save_verdict`."""

    @property
    @abstractmethod
    def shared(self) -> Shared:
        """The rows that the board is scored on, and the base models that cover them."""

    @property
    @abstractmethod
    def metric(self) -> Metric: ...

    @abstractmethod
    def check_submittable(self) -> None:
        """Refuse, before any work is done, a recipe that cannot end in a submission."""

    @abstractmethod
    def submission(self, probabilities: bool) -> pl.DataFrame: ...

    @abstractmethod
    def export(self, folder: Path) -> None:
        """Write what this task's `Model` opens."""

    def export_stages(self) -> Sequence[Stage]:
        """What `export` reads beside `stages`. Refuses a recipe that cannot be exported."""
        return ()

    @property
    def goals(self) -> list[Stage]:
        """The stages, after those that were made to plan them."""
        planned = self.stages
        return [*self.early, *planned]

    @property
    def scored_truth(self) -> Array:
        """Of the shared rows, as the metric takes it."""
        return self.shared.truth.y

    @cached_property
    def resampler(self) -> Resampler:
        return Resampler(self.shared.folds, self.shared.groups)

    def rescored(self, ids: list[str], groups: Array | None) -> Scores:
        """The chosen candidate's cross-fitted score on some of the shared rows."""
        rows = locate(ids, self.shared.truth.ids)
        resampler = Resampler(np.zeros(len(ids), np.intp), groups)
        return self.metric.resampled(self.scored_truth[rows], self.held_out()[rows], resampler)

    def save_verdict(self, out: Path, board: Board, decision: BaseModel, held_out: Array) -> None:
        """What the last stage writes."""
        (out / BOARD).write_text(board.model_dump_json(indent=1), encoding="utf-8")
        (out / DECISION).write_text(decision.model_dump_json(), encoding="utf-8")
        np.save(out / HELD_OUT, held_out)

    def board(self) -> Board:
        return Board.model_validate_json(self._verdict(BOARD).read_bytes())

    def decision(self, kind: Any) -> Any:
        return TypeAdapter(kind).validate_json(self._verdict(DECISION).read_bytes())

    def held_out(self) -> Array:
        """What the metric scores for each scored row, with every choice cross-fitted."""
        return np.load(self._verdict(HELD_OUT))

    def _verdict(self, name: str) -> Path:
        return self.store.folder(self.stages[-1]) / name

    def layout(self, columns: Sequence[str]) -> dict[str, Any]:
        """A submission's id column and header: the sample's, or else the labels' id and these."""
        sample = self.sample or Sample((self.labels.id, *columns), self.labels.id, [])
        return {"task": self.task.name, "id": sample.id, "header": tuple(sample.header)}
