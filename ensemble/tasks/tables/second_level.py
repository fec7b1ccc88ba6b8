"""The whole second level of a table task: recipes, `Stacker` and exports all go through it."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from ensemble.decisions.fitted import Rule
from ensemble.decisions.goal import Goal
from ensemble.selection.board import Board
from ensemble.selection.mixing import cross_fit_mix, describe_mix
from ensemble.selection.selector import Selector, Trial
from ensemble.selection.unseen import one_mistake
from ensemble.selection.within_folds import LazyCandidates, on_one_scale
from ensemble.stacking.averages import AVERAGES
from ensemble.stacking.calibrated import CalibratedBlend
from ensemble.stacking.crossfit import cross_fit
from ensemble.stacking.inputs import Inputs, gather
from ensemble.stacking.stack import MIX, Stack
from ensemble.stacking.units import Transformed
from oof.arrays import Array
from oof.folds.splits import Split
from oof.learners import Learner
from oof.learners.objective import Objective
from oof.metrics import Resampler, Scores
from oof.targets import Truth
from oof.threads import Each

SERIAL_CELLS = 20_000_000  # larger candidates are scored one at a time, to spare memory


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
        self,
        learners: Mapping[str, Learner],
        pool: Executor,
        seeds: int = 1,
        optional: bool = False,
    ) -> tuple[Stack, dict[str, Array]]:
        """The stack fitted on all rows, and each combination's cross-fitted predictions.

        If the learners are `optional`, those that cannot matter are left out.
        """
        data = (self.truth, self.folds, self.groups, self.goal)
        numbers = range(self.seed, self.seed + seeds)
        stack, made = cross_fit(self.inputs, *data, learners, pool, numbers, self.foreign, optional)
        weights, made[MIX] = cross_fit_mix(made, *data)
        return replace(stack, mix=weights), made

    def candidates(self, combinations: Mapping[str, Array]) -> Mapping[str, Array]:
        """Everything on the board: the tables, and then their combinations."""
        tables = dict(zip(self.tables, self.inputs.values, strict=True))
        names = [*tables, *combinations]
        return LazyCandidates(names, lambda n: tables[n] if n in tables else combinations[n])

    def select(
        self,
        combinations: Mapping[str, Array],
        rules: Mapping[str, Rule],
        choose: str = "auto",
        each: Each = map,
        mix: Mapping[str, float] | None = None,
    ) -> tuple[Board, Trial]:
        """The board, and the chosen candidate's `decision` and `held_out` decisions.

        `mix` is the fitted stack's, for the board to list.
        """
        goal, metric, y, weights = (
            self.goal,
            self.goal.metric,
            self.truth.y,
            self.truth.cell_weights,
        )
        resampler, oof = Resampler(self.folds, self.groups), self.candidates(combinations)
        each = each if y.size < SERIAL_CELLS else map
        losses = each(lambda name: goal.loss.resampled(y, oof[name], resampler, weights), oof)
        scored, fitted = oof, [name for name in combinations if name not in AVERAGES]
        if metric.rank_based:
            scored = on_one_scale(oof, fitted, self.folds, lambda p: metric.merit(y, p, weights))
        board, trial = Selector(
            scored,
            self.tables,
            y,
            weights,
            resampler,
            goal.name,
            metric,
            dict(zip(oof, losses, strict=True)),
            rules,
            each,
            one_mistake=partial(one_mistake, metric, y, weights, goal.target.probabilistic),
        ).verdict(choose)
        for entry in board.entries:
            if entry.name == MIX and mix:
                entry.why = describe_mix(mix)
        return board, trial

    def blend_loss(self, tables: Sequence[int], rows: Array) -> Scores:
        """The cross-fitted loss of a blend of the tables at these positions, on these rows."""
        truth, folds, goal = self.truth.take(rows), self.folds[rows], self.goal
        groups = None if self.groups is None else self.groups[rows]
        values, p = self.inputs.values[np.ix_(np.array(tables), rows)], np.empty_like(truth.y)
        objective = Objective.of(goal.target, truth.y, truth.cell_weights, absolute=False)
        transformed = Transformed.of(goal.transform, values, objective)
        for split in (Split.holding_out(fold, folds) for fold in np.unique(folds)):
            train = np.flatnonzero(split.train)
            blend = CalibratedBlend.fit(values, objective, train, groups, transformed)
            p[split.scored] = blend.predict(values[:, split.scored])
        return goal.loss.resampled(truth.y, p, Resampler(folds, groups), truth.cell_weights)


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
        """Only the learners that the prediction needs."""
        self.stack.only_for(self.chosen).save(folder)

    @property
    def needed_tables(self) -> list[str]:
        """Those whose values reach the prediction."""
        if self.chosen in self.tables:
            needed = self.stack.with_lenders({self.tables.index(self.chosen)})
        else:
            needed = self.stack.tables_behind(self.chosen)
        return [name for position, name in enumerate(self.tables) if position in needed]

    @property
    def needs_features(self) -> bool:
        """Whether a learner, which alone sees the metadata, reaches the prediction."""
        return bool(self.stack.only_for(self.chosen).models)

    @property
    def table_weights(self) -> dict[str, float]:
        """Each table's weight in the blend. Foreign tables have none."""
        weights = self.stack.blend.table_weights(self.stack.own)
        return dict(zip(self.tables, weights.tolist(), strict=False))

    @property
    def candidate_weights(self) -> dict[str, float]:
        """The candidates of which the chosen one is a mix, or else itself with weight 1."""
        return self.stack.parts(self.chosen)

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
