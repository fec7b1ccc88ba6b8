"""A recipe's data, read once and then never changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ensemble.pipeline.sharing import Shared
from ensemble.submissions.sample import Sample
from oof.arrays import Array
from oof.data.metadata import Feature
from oof.data.names import locate
from oof.folds.registry import renumber
from oof.models.base import Plan
from oof.models.samples import Samples
from oof.targets import Truth
from oof.targets.labels import Labels


@dataclass(frozen=True)
class StackFeatures:
    """The metadata that the stackers see."""

    columns: list[Feature]
    train: Array  # for the shared rows
    test: Array


@dataclass(frozen=True)
class JobData:
    labels: Labels
    truth: Truth  # of the rows that have a fold, sorted by id
    groups: Array | None
    fold_file: Path
    sample: Sample | None
    test_ids: list[str]  # in the order of the submission
    test_mask_sizes: Array | None
    image_folders: Sequence[Path]
    train: Samples  # what the trained models are given, the rows of `truth` first
    test: Samples
    plans: Mapping[str, Plan]  # of every base model, in the recipe's order
    shared: Shared
    features: StackFeatures
    model_features: list[Feature]  # those that the recipe names for its base models

    @property
    def is_predictable(self) -> bool:
        """Whether every base model has test predictions."""
        return all(plan.test for plan in self.plans.values())

    def groups_of(self, ids: Sequence[str]) -> Array | None:
        groups = self.groups
        return None if groups is None else renumber(groups[locate(ids, self.truth.ids)])
