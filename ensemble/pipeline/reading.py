"""From a recipe to its `JobData`: labels, images, groups, folds, and each base model's plan."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ensemble.pipeline.features import FeatureReader
from ensemble.pipeline.fold_file import FoldFile
from ensemble.pipeline.grouping import found_links, named_groups, train_only_links
from ensemble.pipeline.importing import adoptable_folds, plan_imports
from ensemble.pipeline.job_data import JobData
from ensemble.pipeline.options import Workspace
from ensemble.pipeline.sharing import covered_by_all, share
from ensemble.pipeline.sources import LabelSource, training_truth
from ensemble.pipeline.task import Task
from ensemble.submissions.sample import Sample
from oof.arrays import Array
from oof.data.files import expand, read_sheet
from oof.data.images import find_images, list_images
from oof.data.metadata import Metadata
from oof.data.names import locate
from oof.errors import OutfoldError, some
from oof.folds.constraints import Constraints
from oof.folds.registry import renumber
from oof.folds.splits import TRAIN_ONLY
from oof.models.base import ImportContext
from oof.models.planning import plan_models
from oof.models.samples import Problem, Samples, read_samples
from oof.spelling import canonical
from oof.store import Stage
from oof.targets import Truth
from oof.targets.labels import Labels

OVERLAPS_VERSION = 2
CELL_KEYS = ("separator", "unknown", "votes")  # how the cells of a labels file are read


class DataReader:
    """A task overrides the steps whose names have no underscore, where its data differs."""

    def __init__(self, recipe: Any, task: Task, workspace: Workspace) -> None:
        self.recipe, self.task, self.workspace = recipe, task, workspace
        self.settings, self.store = recipe.data, workspace.store
        self.recipe_path = workspace.options.recipe

    def read(self) -> JobData:
        recipe, own = self.recipe, self._own_rows()
        fold_file = FoldFile(recipe.folds, self.workspace, own.labels.id, own.truth.ids)
        by_id, train_only = own.truth.id_order(), fold_file.train_only()
        scored = by_id[~train_only[by_id]]
        sources = self._sources(own, scored, by_id[train_only[by_id]])
        features = FeatureReader(recipe, self.recipe_path, sources)
        truth, test_metadata = sources[0].truth, replace(own.metadata, own=None)
        sample = self.read_sample(own.labels, truth)
        test_ids = self.test_ids(sample, test_metadata)
        test_sizes = self.test_mask_sizes(test_ids, own)

        train, test = self._samples(features, test_metadata, test_ids, test_sizes)
        named = named_groups(sources, recipe.folds, fold_file.is_new)
        all_groups = self.with_overlaps(named, train)
        groups = None if all_groups is None else renumber(all_groups[: len(truth.ids)])
        links = found_links(sources[0], train, recipe.folds)
        constraints = Constraints(self.strata(sources[0]), groups, links)
        folds = fold_file.saved(scored, constraints)
        sample_ids = sample.ids if sample else None
        context = ImportContext(
            own.truth, truth, own.labels.id, folds, test_ids, sample_ids, test_sizes, self.store
        )
        plans, test_ids = plan_imports(recipe, context, self.workspace)

        # Folds of some rows only are not saved, since fuller tables may bring their own.
        if folds is None and (recipe.trained or covered_by_all(recipe.base, plans).all()):
            adopted = adoptable_folds(recipe, plans, groups, np.ones(len(truth.ids), bool))
            folds = renumber(fold_file.split(constraints) if adopted is None else adopted)
            if adopted is not None:
                constraints.warn_of_splits(folds, "The imported tables' folds")
            fold_file.save(truth.ids, folds)
        if recipe.trained:
            if folds is None or not folds.any():
                raise OutfoldError(f"{fold_file.path}: all rows are in one fold; use two or more")
            every = training_truth(sources, self.settings)
            all_folds = np.r_[folds, np.full(len(every.ids) - len(folds), TRAIN_ONLY)]
            kin = train_only_links(sources, train, recipe.folds)
            problem = Problem(every, all_folds, all_groups, train, test, test_ids, kin)
            plans |= plan_models(recipe.trained, problem, self.store)

        plans = {name: plans[name] for name in recipe.base}
        rows = covered_by_all(recipe.base, plans)
        folds = adoptable_folds(recipe, plans, groups, rows) if folds is None else folds[rows]

        def split_anew() -> Array:
            return fold_file.split(constraints.take(rows))

        shared = share(recipe.base, plans, truth, groups, rows, folds, split_anew)
        predicted = test_ids if all(plan.test for plan in plans.values()) else []
        stacked = getattr(recipe.stack, "features", ())
        return JobData(
            labels=own.labels,
            truth=truth,
            groups=groups,
            fold_file=fold_file.path,
            sample=sample,
            test_ids=test_ids,
            test_mask_sizes=test_sizes,
            image_folders=own.image_folders,
            train=train,
            test=test,
            plans=plans,
            shared=shared,
            features=features.for_stackers(stacked, shared.truth.ids, predicted),
            model_features=features.of_models,
        )

    def open_labels(self, path: Path, id_column: str | None, target: Sequence[str]) -> Labels:
        other = [self.recipe.folds.group or None, self.settings.image, *self.settings.label_columns]
        return Labels.open(path, id_column, target, other)

    def read_truth(self, labels: Labels, folders: Sequence[Path], classes: Sequence[str]) -> Truth:
        return labels.truth(self.task.target, names=classes)

    def image_folders(self, labels: Path, stated: Sequence[Path]) -> Sequence[Path]:
        return stated or ([labels] if labels.is_dir() else [])

    def read_sample(self, labels: Labels, truth: Truth) -> Sample | None:
        path = self.settings.sample_submission
        return Sample.read(path, labels.id) if path else None

    def test_ids(self, sample: Sample | None, metadata: Metadata) -> list[str]:
        if sample:
            return sample.ids
        listed = list(list_images(self.settings.test_images)) if self.settings.test_images else []
        return metadata.ids_with(listed) if listed else []

    def test_mask_sizes(self, ids: list[str], own: LabelSource) -> Array | None:
        return None

    def samples(
        self,
        ids: list[str],
        metadata: Metadata,
        numeric: Mapping[str, bool],
        folders: Sequence[Path],
        mask_sizes: Array | None,
    ) -> Samples:
        def find(names: Sequence[str]) -> list[Path]:
            return find_images(names, folders) if folders else []

        return read_samples(ids, metadata, numeric, find, self.store.digest_each, mask_sizes)

    def with_overlaps(self, stated: Array | None, train: Samples) -> Array | None:
        """The stated groups, joined where their images overlap."""
        if not self.recipe.folds.group_overlaps:
            return stated
        owners = train.rows if stated is None else stated[train.rows]
        jobs = self.workspace.options.jobs

        def make(out: Path) -> None:
            from oof.matching import overlap_groups

            np.save(out / "groups.npy", overlap_groups(train.images, jobs, owners))

        inputs = {"images": train.images_key, "groups": owners}
        stage = Stage("overlaps", "overlapping images", OVERLAPS_VERSION, inputs, make)
        if not (folder := self.workspace.make_early(stage)):
            return stated
        return np.load(folder / "groups.npy")[np.unique(train.rows, return_index=True)[1]]

    def strata(self, scored: LabelSource) -> Array:
        stratify, truth = self.recipe.folds.stratify, scored.truth
        own = truth.target.strata(truth.y)
        if isinstance(stratify, bool):
            return own if stratify else own[:, :0]
        others = [name for name in stratify if not scored.labels.is_target(name)]
        return np.hstack([own, *(scored.metadata.strata(name, truth.ids) for name in others)])

    def _own_rows(self) -> LabelSource:
        """Every row of the labels file, in its order."""
        data = self.settings
        labels = self.open_labels(data.labels, data.id, data.target)
        labels = replace(labels, separator=data.separator, unknown=data.unknown, votes=data.votes)
        own = self._source("", labels, data.images, data.metadata, data.classes)
        return own.weighted(data.weight, data, self.recipe_path)

    def _source(
        self,
        prefix: str,
        labels: Labels,
        images: Sequence[Path],
        metadata: Sequence[Path],
        classes: Sequence[str],
    ) -> LabelSource:
        whole, image = labels.sheet, self.settings.image
        if image and not prefix:
            whole.find(image)
        if image := image and whole.lookup(image):
            labels = replace(labels, sheet=whole.one_row_per_id(labels.id, labels.columns))
        sheets = [read_sheet(path, labels.id) for path in expand(metadata)]
        folders = self.image_folders(whole.path, images)
        truth = self.read_truth(labels, folders, classes)
        return LabelSource(
            prefix, labels, truth, Metadata(sheets, labels.id, whole, image), folders
        )

    def _sources(self, own: LabelSource, scored: Array, train_only: Array) -> list[LabelSource]:
        """The scored rows, and then those that only train, each sorted by id."""
        sources = [own.take(rows) for rows in (scored, train_only) if len(rows)]
        for name, extra in self.recipe.extra.items():
            id_column, target = extra.id or own.labels.id, extra.target or own.labels.columns
            labels = self.open_labels(extra.labels, id_column, target)
            cells = extra.model_dump(include=set(CELL_KEYS), exclude_none=True)
            labels = replace(labels, **{key: getattr(own.labels, key) for key in CELL_KEYS} | cells)
            labels = _in_order_of(labels, own, f"[extra.{name}] target")
            images = extra.images or (() if extra.labels.is_dir() else own.image_folders)
            classes = own.truth.classes or own.truth.labels
            named = own.truth.target.probabilistic and len(target) == 1
            source = self._source(f"{name}/", labels, images, extra.metadata, classes * named)
            if len(source.truth.labels) != len(own.truth.labels):
                raise OutfoldError(
                    f"{extra.labels}: its targets are not {some(own.truth.labels)}; name the "
                    f"same ones, in that order, under [extra.{name}] target"
                )
            weight = extra.weight
            if weight is None and source.has(self.settings.weight):
                weight = self.settings.weight
            source = source.weighted(weight, self.settings, self.recipe_path)
            sources.append(source.take(source.truth.id_order()))
        return sources

    def _samples(
        self,
        features: FeatureReader,
        test_metadata: Metadata,
        test_ids: list[str],
        test_sizes: Array | None,
    ) -> tuple[Samples, Samples]:
        """Images and columns are read only if something needs them."""
        sources = features.sources
        own, models = sources[0], self.recipe.trained.values()
        overlaps = self.recipe.folds.group_overlaps
        if not models and not overlaps:
            return Samples.of([]), Samples.of([])
        if not own.image_folders and (overlaps or any(model.needs_images for model in models)):
            raise OutfoldError(f"{self.recipe_path}: this needs the images; set [data] images")
        reads = overlaps or any(model.reads_images for model in models)
        numeric = features.for_models(test_ids)

        train = Samples.of([])
        for source in sources:
            folders, masks = source.image_folders if reads else (), source.truth.masks
            sizes = masks.sizes if masks else None
            part = self.samples(source.truth.ids, source.metadata, numeric, folders, sizes)
            train = train.followed_by(part, source.prefix, len(train)) if len(train) else part
        if not test_ids or not models:
            return train, Samples.of([])

        folders = (self.settings.test_images or own.image_folders) if train.images else ()
        both = set(test_ids) & set(own.truth.ids)
        if folders and not self.settings.test_images and not self.settings.image and both:
            raise OutfoldError(
                f"{self.recipe_path}: the test ids {some(sorted(both))} are training ids too; "
                "name the test images' folder under [data] test_images"
            )
        ids = sorted(set(test_ids))  # so that the order of the sample changes no key
        sizes = None if test_sizes is None else test_sizes[locate(ids, test_ids)]
        return train, self.samples(ids, test_metadata, numeric, folders, sizes)


def _in_order_of(labels: Labels, own: LabelSource, key: str) -> Labels:
    """Outside target columns go by name where they have the labels' names, and else by place."""
    columns, names = labels.columns, own.truth.classes or own.truth.labels
    if len(columns) != len(names):
        return labels
    column_of = {canonical(column): column for column in columns}
    by_name = [column_of.get(canonical(name)) for name in names]
    if None not in by_name:
        return replace(labels, columns=tuple(filter(None, by_name)))
    if moved := [c for c, placed in zip(by_name, columns, strict=True) if c and c != placed]:
        raise OutfoldError(
            f"{key}: {some(moved)} stands in another label's place; list the columns in the order "
            f"of {some(names, 30)}"
        )
    return labels
