"""The stages that take probability masks to a submission: the stack, and then the board."""

import logging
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
from oof.data.metadata import Feature
from oof.learners import Learner
from oof.metrics.masks import MASK_METRICS, Overlap
from oof.store import Stage
from oof.targets.segmentation import mask_column

METHOD = 1  # raise it when the same inputs would give another result
log = logging.getLogger("outfold")


class SegmentationJob(JobWithMasks):
    schema = SegmentationRecipe

    @cached_property
    def scored(self) -> Masks:
        return self.masks.take(self.first.rows)

    @property
    def scored_truth(self) -> Array:
        return self.scored.areas

    @property
    def metric(self) -> Overlap:
        return MASK_METRICS[self.data.metric_name]

    @cached_property
    def learners(self) -> dict[str, Learner]:
        """None where emptiness cannot be learnt, or no model is on the registry's folds."""
        shared = self.shared
        usable = shared.foreign < len(shared.status) and can_learn(self.scored.areas)
        return self.recipe.stack.built() if usable else {}

    @cached_property
    def features(self) -> list[Feature]:
        return super().features if self.learners else []

    def sources(self, read: Reader, features: Array) -> MaskSources:
        shared = self.shared
        return MaskSources(list(shared.status), len(shared.status) - shared.foreign, read, features)

    @cached_property
    def stages(self) -> Sequence[Stage]:
        shared, settings = self.shared, self.recipe.stack
        check_choice(settings.choose, [*shared.status, *combination_names(self.learners)])
        if self.test_ids:
            self.test_features  # noqa: B018 (missing metadata is refused before any work starts)
        tables = tuple(self.first.stages.values())
        inputs = {
            "method": METHOD,
            "labels": self.masks_stage.key,
            "rows": [self.first.rows, *map(self.first.covered.get, shared.status)],
            "folds": shared.folds,
            "foreign": shared.foreign,
            "learners": [self.learners, settings.seeds],
            "features": self.train_features,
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
        return *tables, stack, board

    def _make_stack(self, out: Path, *tables: Path) -> None:
        if self.recipe.stack.learners and not self.learners:
            log.info(
                f"No emptiness stacker: it needs {LEAST_ROWS} empty masks, as many others, and a "
                "model that is not foreign"
            )
        sources, folds = self.sources(self.first.oof, self.train_features), self.shared.folds
        products = all_error_products(sources, self.scored)
        with self.workers.light() as pool:
            stack, profiles = cross_fit_masks(
                sources, self.scored, products, folds, self.learners, pool, self.recipe.stack.seeds
            )
        np.save(out / "products.npy", products)
        np.save(out / "profiles.npy", np.stack(list(profiles.values())))
        stack.save(out / "model")

    def profiles(self) -> dict[str, Array]:
        """The out-of-fold profiles of everything on the board."""
        names = [*self.shared.status, *combination_names(self.learners)]
        return dict(zip(names, np.load(self.stack_folder / "profiles.npy"), strict=True))

    def _make_board(self, out: Path, stack: Path) -> None:
        rules = mask_rules(self.metric, self.recipe.decide.rule, self.recipe.decide.area)
        # Candidates meet under the richest rule: a stacker must beat the blanking of small masks.
        board, chosen = self.judge(self.profiles(), None, rules, meeting=list(rules)[-1])
        board.chosen.rule += f" ({chosen.decision})"
        self.save_verdict(out, board, chosen.decision, chosen.held_out)

    def check_submittable(self) -> None:
        super().check_submittable()
        if self.sample and self.sample.sheet:
            mask_column(self.sample.sheet, self.sample.columns)

    def card(self) -> MaskCard:
        shared, plans, labels = self.shared, self.first.trained, self.labels
        return MaskCard(
            **self.layout(labels.columns),
            sources={name: list(plans.get(name, ())) for name in shared.status},
            own=len(shared.status) - shared.foreign,
            features=self.features,
            chosen=self.board().chosen.name,
            decision=self.decision(MaskDecision),
        )

    def submission(self, probabilities: bool) -> pl.DataFrame:
        card = self.card()
        stack = MaskStack.load(self.stack_folder / "model", card.chosen)
        sources = self.sources(self.first.test, self.test_features)
        return card.frame(self.test_ids, stack, sources, probabilities)
