"""The stages that take probability masks to a submission: the stack, and then the board."""

import logging
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from ensemble.pipeline.job import Job
from ensemble.selection.board import check_choice
from ensemble.tasks.segmentation.blend import held_out_weights
from ensemble.tasks.segmentation.checks import empty_code
from ensemble.tasks.segmentation.consistency import MOST_IMAGES, MaskSummary
from ensemble.tasks.segmentation.data import MaskDataReader
from ensemble.tasks.segmentation.decisions import MaskDecision, mask_rules, with_scores
from ensemble.tasks.segmentation.emptiness import LEAST_ROWS, can_learn
from ensemble.tasks.segmentation.export import MaskSpec
from ensemble.tasks.segmentation.recipe import SegmentationRecipe
from ensemble.tasks.segmentation.stack import (
    MaskReader,
    MaskSources,
    MaskStack,
    all_error_products,
    combination_names,
    cross_fit_masks,
)
from oof import plugins
from oof.arrays import Array
from oof.data.masks import Masks
from oof.learners import Learner
from oof.metrics.custom_masks import CustomMaskMetric, mask_metric
from oof.metrics.masks import MaskMetric
from oof.metrics.names import is_custom
from oof.store import Stage
from oof.tables.masks import mix, read_masks
from oof.targets.segmentation import mask_column

STACK_VERSION, BOARD_VERSION = 3, 3
log = logging.getLogger("outfold")


class SegmentationJob(Job):
    schema, reader = SegmentationRecipe, MaskDataReader
    recipe: SegmentationRecipe

    @property
    def scored(self) -> Masks:
        assert self.shared.truth.masks is not None
        return self.shared.truth.masks

    @property
    def scored_truth(self) -> Array:
        return self.scored.areas

    @cached_property
    def metric(self) -> MaskMetric:
        return mask_metric(self.metric_name, self.scored)

    @cached_property
    def learners(self) -> dict[str, Learner]:
        """None where emptiness cannot be learnt, or no model is on the registry's folds."""
        shared = self.shared
        usable = not shared.all_foreign and can_learn(self.scored.areas)
        return self.recipe.stack.built() if usable else {}

    def oof_masks(self, among: Array | slice = slice(None)) -> Iterator[Sequence[Array]]:
        """Every model's mask for each of the shared rows, or for some of them."""
        rows = {name: self.shared.within(self.data.plans[name]) for name in self.shared.status}
        readers = (read_masks(self.folder(f"{name} OOF"), at[among]) for name, at in rows.items())
        return zip(*readers, strict=True)

    def test_masks(self, rows: Array | None = None) -> Iterator[Sequence[Array]]:
        readers = (read_masks(self.folder(f"{name} test"), rows) for name in self.shared.status)
        return zip(*readers, strict=True)

    def published(self) -> dict[str, Path]:
        stages = self.stages.items()
        return {name: self.folder(name) for name, stage in stages if stage.kind in ("oof", "test")}

    def sources(self, read: MaskReader, features: Array) -> MaskSources:
        shared = self.shared
        return MaskSources(list(shared.status), len(shared.status) - shared.foreign, read, features)

    def second_level(self) -> Sequence[Stage]:
        shared, settings = self.shared, self.recipe.stack
        check_choice(settings.choose, [*shared.status, *combination_names(self.learners)])
        inputs = {
            "labels": shared.truth.content(),
            "rows": [shared.within(self.data.plans[name]) for name in shared.status],
            "folds": shared.folds,
            "groups": shared.groups,
            "foreign": shared.foreign,
            "learners": [self.learners, settings.content()],
            "features": self.data.features.train,
        }
        tables = self.oof_stages(shared.status)
        libraries = tuple(name for each in self.learners.values() for name in each.libraries)
        stack = Stage(
            "stacks", "stack", STACK_VERSION, inputs, self._make_stack, tables, libraries=libraries
        )
        choices = {
            "names": shared.status,
            "metric": self.metric_name,
            "code": is_custom(self.metric_name) and plugins.source_digest(self.metric_name),
            "decide": self.recipe.decide,
            "choose": settings.choose,
        }
        return stack, Stage("boards", "board", BOARD_VERSION, choices, self._make_board, (stack,))

    def _make_stack(self, out: Path, *tables: Path) -> None:
        if self.recipe.stack.learners and not self.learners:
            log.info(
                f"No emptiness stacker: it needs {LEAST_ROWS} empty masks, as many others, and a "
                "model that is not foreign"
            )
        sources, folds = self.sources(self.oof_masks, self.data.features.train), self.shared.folds
        products = all_error_products(sources, self.scored)
        with self.workers.light() as pool:
            stack, profiles = cross_fit_masks(
                sources,
                self.scored,
                products,
                folds,
                self.learners,
                pool,
                self.recipe.stack.seeds,
                self.shared.groups,
                self.shared.truth.weights,
            )
        np.save(out / "products.npy", products)
        np.save(out / "profiles.npy", np.stack(list(profiles.values())))
        stack.save(out / "model")

    def profiles(self) -> dict[str, Array]:
        """The out-of-fold profiles of everything on the board. A user's metric reads the masks."""
        names = [*self.shared.status, *combination_names(self.learners)]
        profiles = dict(zip(names, np.load(self.folder("stack") / "profiles.npy"), strict=True))
        if not isinstance(self.metric, CustomMaskMetric):
            return profiles
        return with_scores(profiles, self._candidates(names), self.metric, self.recipe.decide.rule)

    def _candidates(self, names: Sequence[str]) -> Iterator[tuple[Array, dict[str, Array]]]:
        """Each true mask, with every candidate's levels. The stackers use the blend's."""
        products = np.load(self.folder("stack") / "products.npy")
        weights = held_out_weights(products, self.shared.folds)
        for row, masks in enumerate(self.oof_masks()):
            own = dict(zip(self.shared.status, masks, strict=True)) | {"mean": mix(masks)}
            yield self.scored[row], dict.fromkeys(names, mix(masks, weights[row])) | own

    def _make_board(self, out: Path, stack: Path) -> None:
        rules = mask_rules(self.metric, self.recipe.decide.rule, self.recipe.decide.area)
        # Candidates meet under the richest rule: a stacker must beat the blanking of small masks.
        board, chosen = self.select(self.profiles(), rules, meeting=list(rules)[-1])
        board.chosen.rule += f" ({chosen.decision})"
        self.save_verdict(out, board, chosen.decision, chosen.held_out)

    def check_submittable(self) -> None:
        super().check_submittable()
        if self.data.sample and self.data.sample.sheet:
            mask_column(self.data.sample.sheet, self.data.sample.columns)

    def spec(self) -> MaskSpec:
        shared, labels = self.shared, self.data.labels
        return MaskSpec(
            **self.layout(labels.columns),
            sources=list(shared.status),
            own=len(shared.status) - shared.foreign,
            features=self.data.features.columns if self.learners else [],
            chosen=self.board().chosen.name,
            decision=self.decision(MaskDecision),
            pixel_order=self.recipe.data.pixel_order or "columns",
            empty=self._empty_code(),
            oof=self._oof_summary(),
        )

    def _empty_code(self) -> str:
        """As the sample writes it, or with no sample as the labels do."""
        sample, labels = self.data.sample, self.data.labels
        if sample and sample.sheet:
            return empty_code(sample.sheet.text(sample.columns[0]))
        return empty_code(labels.sheet.text(labels.columns[0]))

    def _oof_summary(self) -> MaskSummary | None:
        checked = [name for name, model in self.recipe.imported.items() if model.check_test]
        some_rows = slice(None, None, max(len(self.scored) // MOST_IMAGES, 1))
        names = list(self.shared.status)
        return MaskSummary.of(names, self.oof_masks(some_rows), checked) if checked else None

    def submission(self, probabilities: bool) -> pl.DataFrame:
        spec = self.spec()
        stack = MaskStack.load(self.folder("stack") / "model", spec.chosen)
        sources = self.sources(self.test_masks, self.data.features.test)
        return spec.frame(self.data.test_ids, stack, sources, probabilities)

    def export(self, folder: Path) -> None:
        spec = self.spec()
        stack = MaskStack.load(self.folder("stack") / "model", spec.chosen)
        self.export_models(folder, spec.save(stack, folder))
