"""The stages that take probability masks to a submission: the stack, and then the board."""

import logging
import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from ensemble.decisions.masks import MaskDecision, mask_rules
from ensemble.export.segmentation_model import MaskCard
from ensemble.pipeline.segmentation_inputs import JobWithMasks
from ensemble.pipeline.segmentation_recipe import SegmentationRecipe
from ensemble.stacking.board import check_choice
from ensemble.stacking.judge import Judge
from ensemble.stacking.mask_emptiness import LEAST_ROWS, can_learn
from ensemble.stacking.masks import (
    MaskSources,
    MaskStack,
    Reader,
    all_error_products,
    combination_names,
    cross_fit_masks,
)
from oof.arrays import Array
from oof.data.masks import Masks
from oof.data.metadata import Feature, feature_matrix
from oof.data.names import locate
from oof.errors import OutfoldError, some
from oof.learners import Learner
from oof.metrics import Resampler, Scores
from oof.metrics.masks import MASK_METRICS, Overlap
from oof.store import Stage
from oof.targets.segmentation import mask_column

METHOD = 1  # raise it when the same inputs would give another result
log = logging.getLogger("outfold")


class SegmentationJob(JobWithMasks):
    schema = SegmentationRecipe

    @cached_property
    def scored(self) -> Masks:
        return self.masks.take(self.tables.rows)

    @property
    def metric(self) -> Overlap:
        return MASK_METRICS[self.data.metric_name]

    @cached_property
    def learners(self) -> dict[str, Learner]:
        """None where emptiness cannot be learnt, or no model is on the registry's folds."""
        shared = self.tables.shared
        usable = shared.foreign < len(shared.status) and can_learn(self.scored.areas)
        return self.recipe.stack.built() if usable else {}

    @cached_property
    def features(self) -> list[Feature]:
        return self.fit_features(self.scored_ids()) if self.learners else []

    @cached_property
    def scored_features(self) -> Array:
        return feature_matrix(self.features, self.metadata, self.scored_ids())

    @cached_property
    def test_features(self) -> Array:
        return feature_matrix(self.features, self.test_metadata, self.test_ids)

    def sources(self, read: Reader, features: Array) -> MaskSources:
        shared = self.tables.shared
        return MaskSources(list(shared.status), len(shared.status) - shared.foreign, read, features)

    @cached_property
    def stages(self) -> Sequence[Stage]:
        shared, settings = self.tables.shared, self.recipe.stack
        check_choice(settings.choose, [*shared.status, *combination_names(self.learners)])
        if self.test_ids:
            self.test_features  # noqa: B018 (missing metadata is refused before any work starts)
        tables = tuple(self.tables.stages.values())
        inputs = {
            "method": METHOD,
            "labels": self.masks_stage.key,
            "rows": [self.tables.rows, *map(self.tables.covered.get, shared.status)],
            "folds": shared.folds,
            "foreign": shared.foreign,
            "learners": [self.learners, settings.seeds],
            "features": self.scored_features,
        }
        stack = Stage("stacks", "stack", inputs, self._make_stack, tables)
        choices = {
            "names": shared.status,
            "groups": shared.groups,
            "metric": self.data.metric_name,
            "decide": self.recipe.decide,
            "choose": settings.choose,
        }
        board = Stage("boards", "board", choices, self._make_board, (stack,))
        return self.masks_stage, self.sizes_stage, *tables, stack, board

    def _make_stack(self, out: Path, *tables: Path) -> None:
        if self.recipe.stack.learners and not self.learners:
            log.info(
                f"No emptiness stacker: it needs {LEAST_ROWS} empty masks, as many others, and a "
                "model that is not foreign"
            )
        sources, folds = (
            self.sources(self.tables.oof, self.scored_features),
            self.tables.shared.folds,
        )
        products = all_error_products(sources, self.scored)
        with self.workers.light() as pool:
            stack, profiles = cross_fit_masks(
                sources, self.scored, products, folds, self.learners, pool, self.recipe.stack.seeds
            )
        np.save(out / "products.npy", products)
        np.save(out / "profiles.npy", np.stack(list(profiles.values())))
        stack.save(out / "model")

    @property
    def stack_folder(self) -> Path:
        return self.store.folder(self.stages[-2])

    def profiles(self) -> dict[str, Array]:
        """The out-of-fold profiles of everything on the board."""
        names = [*self.tables.shared.status, *combination_names(self.learners)]
        return dict(zip(names, np.load(self.stack_folder / "profiles.npy"), strict=True))

    def _make_board(self, out: Path, stack: Path) -> None:
        shared, decide = self.tables.shared, self.recipe.decide
        rules = mask_rules(self.metric, decide.rule, decide.area)
        judge = Judge(
            self.profiles(),
            shared.status,
            self.scored.areas,
            Resampler(shared.folds, shared.groups),
            self.data.metric_name,
            self.metric,
            None,
            rules,
            meeting=list(rules)[-1],  # a stacker must beat the blanking of small masks
        )
        board, chosen = judge.verdict(self.recipe.stack.choose)
        board.chosen.rule += f" ({chosen.decision})"
        self.save_verdict(out, board, chosen.decision, chosen.held_out)

    def scored_ids(self) -> list[str]:
        return self.tables.shared.truth.ids

    def scored_folds(self) -> Array:
        return self.tables.shared.folds

    def rescored(self, ids: list[str], resampler: Resampler) -> Scores:
        rows = locate(ids, self.scored_ids())
        return self.metric.resampled(self.scored.areas[rows], self.held_out()[rows], resampler)

    def check_submittable(self) -> None:
        recipe = self.options.recipe
        if lacking := [name for name, base in self.recipe.imported.items() if not base.test]:
            raise OutfoldError(f"{recipe}: {some(lacking)} has no test predictions; add `test`")
        if not self.test_ids:
            raise OutfoldError(f"{recipe}: no test rows; set [data] test_images")
        if self.sample and self.sample.sheet:
            mask_column(self.sample.sheet, self.sample.columns)

    def card(self) -> MaskCard:
        shared, plans, labels = self.tables.shared, self.tables.plans, self.labels
        return MaskCard(
            **self.layout(labels.columns),
            sources={name: list(plans.get(name, ())) for name in shared.status},
            own=len(shared.status) - shared.foreign,
            features=self.features,
            chosen=self.board().chosen.name,
            decision=self.decision(MaskDecision),
        )

    def submission(self, probabilities: bool) -> pl.DataFrame:
        stack = MaskStack.load(self.stack_folder / "model")
        sources = self.sources(self.tables.test, self.test_features)
        return self.card().frame(self.test_ids, stack, sources, probabilities)

    def export_stages(self) -> Sequence[Stage]:
        return [stage for plan in self.tables.plans.values() for stage in plan.values()]

    def export(self, folder: Path) -> None:
        card = self.card()
        shutil.copytree(self.stack_folder / "model", folder / "stack")
        left_out = shutil.ignore_patterns("oof", "test", "manifest.json")
        for name, plan in self.tables.plans.items():
            for stage, copy in zip(plan.values(), card.fold_folders(folder, name), strict=True):
                shutil.copytree(self.store.folder(stage), copy, ignore=left_out)
        card.write(folder)
