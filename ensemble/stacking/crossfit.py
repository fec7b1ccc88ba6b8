"""Fit the second level without each fold, for honest scores, and on all rows, for new ones."""

import importlib
import threading
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from ensemble.decisions.goal import Goal
from ensemble.decisions.rules import splits
from ensemble.stacking.averages import hill_climb, rank_knots
from ensemble.stacking.basis import Basis
from ensemble.stacking.inputs import Inputs
from ensemble.stacking.stack import Stack, averages, bagged, blended, learnt, merge_inputs
from oof import progress
from oof.arrays import Array
from oof.learners import Learner

HILL_ROWS = 20_000  # a handful of weights gains nothing from more
_IMPORTING = threading.Lock()


@dataclass(frozen=True)
class _Work:
    """The tasks, which may run on another machine. `rows` are the rows to learn from."""

    inputs: Inputs
    y: Array
    goal: Goal
    seeds: int

    def weigh(self, rows: Array | slice) -> tuple[Basis, Array]:
        _import("scipy.optimize")
        values, y = self.inputs.values[:, rows], self.y[rows]
        some = slice(None, None, -(-len(y) // HILL_ROWS))
        sample = np.ascontiguousarray(values[:, some])
        merit = self.goal.merit(np.ascontiguousarray(y[some]), sample.mean(axis=0))
        return Basis.fit(values, y, self.goal.target), hill_climb(sample, merit)

    def learn(self, rows: Array | slice, basis: Basis, learner: Learner) -> Any:
        """The models if they saw all rows, or else their correction of the other rows."""
        _import(*learner.libraries)
        features = basis.features(self.inputs.take(rows), self.goal.target)
        y = basis.standardise(self.y[rows])
        models = [learner.fit(features, y, seed) for seed in range(self.seeds)]
        if isinstance(rows, slice):
            return models
        return bagged(learner, models, basis.features(self.inputs.take(~rows), self.goal.target))


def cross_fit(
    inputs: Inputs,
    y: Array,
    folds: Array,
    goal: Goal,
    learners: Mapping[str, Learner],
    pool: Executor,
    seeds: int = 1,
    foreign: int = 0,
) -> tuple[Stack, dict[str, Array]]:
    """The stack fitted on all rows, and each combination's out-of-fold predictions.

    The last `foreign` tables were made on other folds.
    """
    _import("scipy.optimize", *(name for each in learners.values() for name in each.libraries))
    target, count = goal.target, len(inputs.values) - foreign
    own, parts = inputs.take(slice(None), slice(count)), splits(folds)
    work, knots = _Work(own, y, goal, seeds), rank_knots(own.values)

    plain = pool.submit(averages, own.values, knots, target)
    bases, hills = zip(*pool.map(work.weigh, parts), strict=True)
    tasks = {
        (part, name): pool.submit(work.learn, parts[part], bases[part], learner)
        for name, learner in learners.items()
        for part in range(len(parts))
    }
    results = {key: task.result() for key, task in progress.bar(tasks.items(), "stackers")}

    def held_out(fold: int) -> dict[str, Array]:
        held, basis = own.take(folds == fold), bases[1 + fold]
        corrections = {name: results[1 + fold, name] for name in learners}
        made = learnt(basis, basis.features(held, target), corrections)
        return {"hill_climb": np.tensordot(hills[1 + fold], held.values, 1), **made}

    by_fold = [held_out(fold) for fold in range(len(parts) - 1)]
    oof = plain.result()
    oof |= {name: _in_row_order((made[name] for made in by_fold), folds) for name in by_fold[0]}
    merge = None
    if foreign:
        joined = merge_inputs(oof, inputs, count)
        merge, *merges = (Basis.fit(joined.values[:, rows], y[rows], target) for rows in parts)
        merged = (blended(m, joined.take(folds == fold), target) for fold, m in enumerate(merges))
        oof["merged"] = _in_row_order(merged, folds)
    models = {name: results[0, name] for name in learners}
    return Stack(target, count, knots, hills[0], bases[0], learners, models, merge), oof


def _in_row_order(by_fold: Iterable[Array], folds: Array) -> Array:
    joined = np.concatenate(list(by_fold))
    ordered = np.empty_like(joined)
    ordered[np.argsort(folds, kind="stable")] = joined
    return ordered


def _import(*libraries: str) -> None:
    """Threads that import the same package at once can deadlock."""
    with _IMPORTING:
        for library in libraries:
            importlib.import_module(library)
