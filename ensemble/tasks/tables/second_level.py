"""The whole second level of a table task: recipes, `Stacker` and exports all go through it."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from ensemble.decisions.fitted import Rule
from ensemble.decisions.goal import Goal
from ensemble.selection.board import Board
from ensemble.selection.judge import Judge, Trial
from ensemble.stacking.basis import Basis
from ensemble.stacking.crossfit import cross_fit
from ensemble.stacking.inputs import Inputs, gather
from ensemble.stacking.stack import Stack, blended
from oof.arrays import Array
from oof.learners import Learner
from oof.metrics import Resampler, Scores
from oof.targets import Truth
from oof.threads import Each


@dataclass(frozen=True)
class SecondLevel:
    """Out-of-fold tables with their truth, ready to be combined and scored."""

    tables: Mapping[str, str]  # each table's name and status, in the order of `inputs`
    inputs: Inputs
    truth: Truth
    folds: Array  # numbered from 0
    groups: Array | None
    goal: Goal
    foreign: int = 0  # how many tables at the end were made on other folds
    seed: int = 0

    def fit(
        self, learners: Mapping[str, Learner], pool: Executor, seeds: int = 1
    ) -> tuple[Stack, dict[str, Array]]:
        """The stack fitted on all rows, and each combination's cross-fitted predictions."""
        return cross_fit(
            self.inputs, self.truth.y, self.folds, self.goal, learners, pool, seeds, self.foreign
        )

    def candidates(self, combinations: Mapping[str, Array]) -> dict[str, Array]:
        """Everything on the board: the tables, and then their combinations."""
        return {**dict(zip(self.tables, self.inputs.values, strict=True)), **combinations}

    def select(
        self,
        combinations: Mapping[str, Array],
        rules: Mapping[str, Rule],
        choose: str = "auto",
        each: Each = map,
    ) -> tuple[Board, Trial]:
        """The board, and the chosen candidate's `decision` and `held_out` decisions."""
        goal, resampler = self.goal, Resampler(self.folds, self.groups)
        return Judge(
            self.candidates(combinations),
            self.tables,
            self.truth.y,
            resampler,
            goal.name,
            goal.metric,
            goal.loss,
            rules,
            each,
        ).verdict(choose)

    def blend_loss(self, tables: Sequence[int], rows: Array) -> Scores:
        """The cross-fitted loss of a blend of the tables at these positions, on these rows."""
        y, folds, target = self.truth.y[rows], self.folds[rows], self.truth.target
        inputs = Inputs(self.inputs.values[np.ix_(tables, rows)], self.inputs.extra[rows])
        p = np.empty_like(y)
        for held in folds == np.unique(folds)[:, None]:
            basis = Basis.fit(inputs.values[:, ~held], y[~held], target)
            p[held] = blended(basis, inputs.take(held), target)
        resampler = Resampler(folds, None if self.groups is None else self.groups[rows])
        return self.goal.loss.resampled(y, p, resampler)


@dataclass(frozen=True)
class Predictor:
    """One candidate of a fitted stack, for new rows."""

    stack: Stack
    tables: Sequence[str]  # all that the stack was fitted on, in its order
    chosen: str

    @classmethod
    def load(cls, folder: Path, truth: Truth, tables: Sequence[str], chosen: str) -> Self:
        """From a folder that `save` or `Stack.save` wrote. `truth` needs no rows."""
        return cls(Stack.load(folder, truth.target, chosen), tables, chosen)

    def save(self, folder: Path) -> None:
        self.stack.save(folder)

    @property
    def needed_tables(self) -> list[str]:
        """Those whose values reach the prediction."""
        return list(self.tables)

    @property
    def table_weights(self) -> dict[str, float]:
        """Each table's weight in the blend. Foreign tables have none."""
        return dict(zip(self.tables, self.stack.basis.table_weights.tolist(), strict=False))

    @property
    def candidate_weights(self) -> dict[str, float]:
        """The candidates of which the chosen one is a mix, or else itself with weight 1."""
        return {self.chosen: 1.0}

    def gather(
        self,
        tables: Mapping[str, tuple[Sequence[str], Array]],
        labels: Sequence[str],
        extra: Array | None = None,
    ) -> Inputs:
        """From the labels and values of at least the needed tables, and the metadata."""
        stand_in = tables[self.needed_tables[0]]
        ordered = {name: tables.get(name, stand_in) for name in self.tables}
        return gather(ordered, labels, self.stack.target, extra, len(ordered) - self.stack.own)

    def predict(self, inputs: Inputs, each: Each = map) -> Array:
        """(rows, labels): probabilities, or values on the target's own scale."""
        if self.chosen in self.tables:
            return inputs.values[self.tables.index(self.chosen)]
        return self.stack.predict_one(self.chosen, inputs, each)
