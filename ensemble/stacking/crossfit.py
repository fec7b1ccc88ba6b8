"""Fit the second level without each fold, for honest scores, and on all rows, for new ones."""

import importlib
import threading
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ensemble.decisions.goal import Goal
from ensemble.stacking.averages import AVERAGES, average, hill_climb, rank_knots, weighted_mean
from ensemble.stacking.calibrated import CalibratedBlend
from ensemble.stacking.capacity import fit_to_size, validation_parts
from ensemble.stacking.inputs import Inputs, sample_of
from ensemble.stacking.screening import needs_trial, too_few_rows, trial_survivors
from ensemble.stacking.stack import Stack, bagged, corrected, merge_inputs
from ensemble.stacking.units import Transformed
from oof import progress
from oof.arrays import Array
from oof.folds.splits import Split
from oof.learners import Learner
from oof.learners.objective import Objective
from oof.metrics.base import rows_of
from oof.targets import Truth

HILL_CELLS, HILL_ROWS = 150_000, 500  # a handful of weights gains nothing from more
RELATED_ROWS = 5000
LEARNER_CELLS, LEARNER_ROWS = 50_000_000, 20_000  # a larger job's learners see a sample
_IMPORTING = threading.Lock()


@dataclass(frozen=True)
class _Work:
    """The tasks, which may run on another machine."""

    inputs: Inputs
    objective: Objective
    cell_weights: Array | None
    groups: Array | None
    goal: Goal
    transformed: Transformed
    seeds: range

    def blend(self, split: Split, values: Array | None = None) -> CalibratedBlend:
        _import("scipy.optimize")
        values = self.inputs.values if values is None else values
        rows = np.flatnonzero(split.train)
        return CalibratedBlend.fit(values, self.objective, rows, self.groups, self.transformed)

    def climb(self, split: Split) -> Array:
        y = self.objective.y
        rows = sample_of(np.flatnonzero(split.train), max(HILL_CELLS // y.shape[1], HILL_ROWS))
        sample = np.ascontiguousarray(self.inputs.values[:, rows])
        merit = self.goal.merit(y[rows], sample.mean(axis=0), rows_of(self.cell_weights, rows))
        return hill_climb(sample, merit)

    def relate(self, split: Split, blend: CalibratedBlend) -> CalibratedBlend:
        rows = sample_of(np.flatnonzero(split.train), RELATED_ROWS)
        return blend.with_related(self.inputs.values[:, rows])

    def learn(self, split: Split, blend: CalibratedBlend, learner: Learner) -> Any:
        """The models if they saw all rows, or else their correction of the scored rows."""
        _import(*learner.libraries)
        most = max(LEARNER_CELLS // self.inputs.values[:, 0].size, LEARNER_ROWS)
        rows = sample_of(np.flatnonzero(split.train), most)
        objective, features = self.objective.take(rows), blend.features(self.inputs.take(rows))
        features = replace(features, weights=objective.weights, absolute=objective.absolute)
        parts = validation_parts(len(split.train), self.groups, self.seeds[0])[rows]
        models = fit_to_size(learner, features, blend.standardise(objective.y), parts, self.seeds)
        if split.fold is None:
            return models
        return bagged(learner, models, blend.features(self.inputs.take(split.scored)))

    def held_out(
        self, split: Split, blend: CalibratedBlend, hill: Array, corrections: Mapping[str, Array]
    ) -> dict[str, Array]:
        held = self.inputs.take(split.scored)
        made = {"hill_climb": weighted_mean(held.values, hill)}
        if not corrections:
            return made | {"blend": blend.predict(held.values)}
        return made | corrected(blend, blend.features(held), corrections)


def cross_fit(
    inputs: Inputs,
    truth: Truth,
    folds: Array,
    groups: Array | None,
    goal: Goal,
    learners: Mapping[str, Learner],
    pool: Executor,
    seeds: range = range(1),
    foreign: int = 0,
    optional: bool = False,
) -> tuple[Stack, dict[str, Array]]:
    """The stack fitted on all rows, and each combination's out-of-fold predictions.

    The last `foreign` tables were made on other folds. If the learners are `optional`, those
    that cannot matter are left out.
    """
    if optional and too_few_rows(truth, inputs.extra):
        learners = {}
    _import("scipy.optimize", *(name for each in learners.values() for name in each.libraries))
    count, weights = len(inputs.values) - foreign, truth.cell_weights
    own = inputs.take(slice(None), slice(count))
    objective = Objective.of(goal.target, truth.y, weights, goal.wants_median)
    transformed = Transformed.of(goal.transform, own.values, objective)
    work = _Work(own, objective, weights, groups, goal, transformed, seeds)
    splits = [Split.all_rows(len(folds)), *(Split.holding_out(k, folds) for k in np.unique(folds))]

    climbs, blends = pool.map(work.climb, splits), list(pool.map(work.blend, splits))
    hills = list(climbs)
    knots = rank_knots(own.values)
    plain = [pool.submit(average, n, own.values, goal.target, transformed, knots) for n in AVERAGES]
    if learners:
        blends = list(pool.map(work.relate, splits, blends))
    learnt = _learn(work, splits, blends, learners, pool, optional and needs_trial(truth.y))
    kept = {name: learners[name] for name in learnt[0]}
    stack = Stack(
        goal.target, transformed, count, inputs.filled, knots, hills[0], blends[0], kept, learnt[0]
    )

    oof = {name: task.result() for name, task in zip(AVERAGES, plain, strict=True)}
    for at, split in enumerate(splits[1:], 1):
        for name, p in work.held_out(split, blends[at], hills[at], learnt[at]).items():
            oof.setdefault(name, np.empty_like(own.values[0]))[split.scored] = p
    if foreign:
        joined = merge_inputs(oof, inputs.values[count:])
        merge, *merges = pool.map(partial(work.blend, values=joined), splits)
        stack, oof["merged"] = replace(stack, merge=merge), np.empty_like(own.values[0])
        for split, each in zip(splits[1:], merges, strict=True):
            oof["merged"][split.scored] = each.predict(joined[:, split.scored])
    return stack, oof


def _learn(
    work: _Work,
    splits: list[Split],
    blends: list[CalibratedBlend],
    learners: Mapping[str, Learner],
    pool: Executor,
    on_trial: bool,
) -> list[dict[str, Any]]:
    """For each split, what each learner made. A trial keeps those that help on the first fold."""
    tasks = {}

    def start(at: int, name: str) -> Any:
        if (at, name) not in tasks:
            tasks[at, name] = pool.submit(work.learn, splits[at], blends[at], learners[name])
        return tasks[at, name]

    names = list(learners)
    if on_trial and names:
        trials = {name: start(1, name) for name in names}
        scored, blend = splits[1].scored, blends[1]
        objective = work.objective.take(scored)
        names = trial_survivors(
            replace(objective, y=blend.standardise(objective.y)),
            blend.features(work.inputs.take(scored)).blend,
            {name: trial.result() for name, trial in trials.items()},
        )
    waiting = [start(at, name) for name in names for at in range(len(splits))]
    for task in progress.bar(waiting, "stackers") if waiting else ():
        task.result()
    return [{name: tasks[at, name].result() for name in names} for at in range(len(splits))]


def _import(*libraries: str) -> None:
    """Threads that import the same package at once can deadlock."""
    with _IMPORTING:
        for library in libraries:
            importlib.import_module(library)
