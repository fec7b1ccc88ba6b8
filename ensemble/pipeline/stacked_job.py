"""A job whose base models are trained per fold or imported, and then stacked."""

import shutil
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from ensemble.export.model import Card, fold_folder
from ensemble.pipeline.job import Job
from ensemble.pipeline.sharing import Shared
from ensemble.stacking.board import Board
from ensemble.stacking.judge import Judge, Trial
from oof.arrays import Array
from oof.data.metadata import Feature, feature_matrix
from oof.errors import OutfoldError, some
from oof.metrics import Metric
from oof.store import Stage


class BaseModels(Protocol):
    @property
    def trained(self) -> Mapping[str, Mapping[int, Stage]]:
        """Each network's stage for each of its folds."""

    @property
    def shared(self) -> Shared: ...


class StackedJob(Job):
    """Its last two stages are the stack, which saves a `model`, and the board."""

    @property
    @abstractmethod
    def first(self) -> BaseModels: ...

    @property
    @abstractmethod
    def test_rows(self) -> list[str]:
        """The ids to predict; none unless every model has test predictions."""

    @abstractmethod
    def card(self) -> Card: ...

    @property
    def shared(self) -> Shared:
        return self.first.shared

    @property
    def stack_folder(self) -> Path:
        return self.store.folder(self.stages[-2])

    @cached_property
    def features(self) -> list[Feature]:
        names, ids = self.recipe.stack.features, self.shared.truth.ids
        if leaked := list(filter(self.labels.is_target, names)):
            raise OutfoldError(
                f"{self.options.recipe}: stack.features: {some(leaked)} is the target"
            )
        return [Feature.fit(self.metadata.column(name, ids), name) for name in names]

    @cached_property
    def train_features(self) -> Array:
        return feature_matrix(self.features, self.metadata, self.shared.truth.ids)

    @cached_property
    def test_features(self) -> Array:
        return feature_matrix(self.features, self.test_metadata, self.test_rows)

    def judge(
        self,
        candidates: Mapping[str, Array],
        loss: Metric | None,
        rules: Mapping[str, Callable[..., Sequence[Any]]],
        meeting: str | None = None,
    ) -> tuple[Board, Trial]:
        status, y, name = self.shared.status, self.scored_truth, self.data.metric_name
        with self.workers.local() as pool:
            return Judge(
                candidates,
                status,
                y,
                self.resampler,
                name,
                self.metric,
                loss,
                rules,
                pool.map,
                meeting,
            ).verdict(self.recipe.stack.choose)

    def check_submittable(self) -> None:
        recipe = self.options.recipe
        if lacking := [name for name, base in self.recipe.imported.items() if not base.test]:
            raise OutfoldError(f"{recipe}: {some(lacking)} has no test predictions; add `test`")
        if not self.test_rows:
            raise OutfoldError(f"{recipe}: no test rows; set [data] test_images")

    def export_stages(self) -> Sequence[Stage]:
        return [stage for folds in self.first.trained.values() for stage in folds.values()]

    def export(self, folder: Path) -> None:
        shutil.copytree(self.stack_folder / "model", folder / "stack")
        predictions = shutil.ignore_patterns("oof*", "test*", "manifest.json")
        for position, name in enumerate(self.shared.status):
            for fold, stage in self.first.trained.get(name, {}).items():
                copy = fold_folder(folder, position, fold)
                shutil.copytree(self.store.folder(stage), copy, ignore=predictions)
        self.card().write(folder)
