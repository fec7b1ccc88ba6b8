"""Test rows labelled by teachers, for a student to train on.

The usual way, the teachers' mean over all folds, leaks: four of those five fits saw the labels of
the fold that the student is scored on. Here the student of a fold learns from that fold's fits.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from oof.data.masks import Masks
from oof.errors import OutfoldError
from oof.folds.splits import Split
from oof.models.base import Plan
from oof.models.samples import Problem, Samples, TrainingSet
from oof.store import Stage
from oof.tables.masks import TOP, mean_masks
from oof.tables.storage import read_vectors
from oof.targets import Truth


def teacher_stages(
    student: str, teachers: Mapping[str, Plan], split: Split, problem: Problem
) -> list[Stage]:
    """The teachers' test predictions that know nothing of the rows which this split scores."""
    place, stages = f"[base.{student}] pseudo_labels", []
    for name, plan in teachers.items():
        if not plan.fit_tests:
            raise OutfoldError(f"{place}: there are no test rows; set [data] test_images")
        if plan.labels != problem.truth.labels:
            raise OutfoldError(f"{place}: {name!r} predicts only some labels; name another")
        if split.fold in plan.fit_tests:
            stages.append(plan.fit_tests[split.fold])
        elif split.fold is None:
            stages += plan.fit_tests.values()
        else:
            raise OutfoldError(f"{place}: {name!r} does not train {split.name}; add it to `folds`")
    return stages


@dataclass(frozen=True)
class Unlabelled:
    samples: Samples
    offset: int  # how many training samples stand before them in the prepared arrays

    def added_to(self, training: TrainingSet, teachers: Sequence[Path]) -> TrainingSet:
        """With the mean of the predictions in the `teachers` folders for their truth. Each
        weighs as much as an average training row, whatever the weights' unit."""
        own, rows = training.truth, self.samples.rows
        if own.masks:
            masks = Masks.of(levels > TOP / 2 for levels in mean_masks(teachers))
            guessed = Truth(self.samples.ids, own.labels, masks.coverage, own.target, masks=masks)
        else:
            y = np.mean(list(map(read_vectors, teachers)), axis=0)
            guessed = Truth(self.samples.ids, own.labels, y[rows], own.target)
        if own.weights is not None:
            guessed = replace(guessed, weights=np.full(len(rows), own.weights.mean()))
        return replace(
            training,
            samples=training.samples.followed_by(self.samples, "test/", self.offset),
            truth=own.followed_by(guessed, "test/"),
            groups=np.r_[training.groups, training.groups.max() + 1 + rows],
        )
