"""The second level for masks. It holds one image's masks in memory at a time."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np

from ensemble.stacking.crossfit import cross_fit
from ensemble.stacking.inputs import Inputs
from ensemble.stacking.stack import Stack
from ensemble.tasks.segmentation.blend import error_products, fit_weights, held_out_weights
from ensemble.tasks.segmentation.decisions import PROFILE, profile
from ensemble.tasks.segmentation.emptiness import emptiness_inputs
from ensemble.tasks.tables import TABLE_TASKS
from oof.arrays import Array
from oof.data.masks import Masks
from oof.learners import Learner
from oof.tables.masks import mix
from oof.targets import TARGETS, Truth

MaskReader: TypeAlias = Callable[[], Iterable[Sequence[Array]]]  # a fresh pass: each image's masks


@dataclass(frozen=True)
class MaskSources:
    """The base models' masks for some images."""

    names: list[str]
    own: int  # the models after the first `own` are foreign, and hidden from the stackers
    read: MaskReader
    metadata: Array

    def candidate(self, name: str, weights: Array) -> Iterator[Array]:
        """`weights` are the blend's, for all images or for each. Stackers use its pixels."""
        if name in self.names:
            return (masks[self.names.index(name)] for masks in self.read())
        if name == "mean":
            return map(mix, self.read())
        return map(mix, self.read(), weights if weights.ndim == 2 else repeat(weights))

    def emptiness_inputs(self) -> Inputs:
        return emptiness_inputs((masks[: self.own] for masks in self.read()), self.metadata)


@dataclass(frozen=True)
class MaskStack:
    """Fitted on all rows, for new images."""

    weights: Array
    emptiness: Stack | None

    def predict(self, name: str, sources: MaskSources) -> Iterator[tuple[Array, float]]:
        """Each image's levels, and its chance of not being empty."""
        presence: Iterable[float] = repeat(1.0)
        if self.emptiness and name not in (*sources.names, "mean", "blend"):
            presence = self.emptiness.predict_one(name, sources.emptiness_inputs())[:, 0]
        return zip(sources.candidate(name, self.weights), presence, strict=False)

    def save(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        (folder / "weights.json").write_text(json.dumps(self.weights.tolist()))
        if self.emptiness:
            self.emptiness.save(folder / "emptiness")

    @classmethod
    def load(cls, folder: Path, chosen: str) -> Self:
        stacked = folder / "emptiness"
        emptiness = Stack.load(stacked, TARGETS["binary"], chosen) if stacked.exists() else None
        return cls(np.array(json.loads((folder / "weights.json").read_bytes())), emptiness)


def combination_names(learners: Collection[str]) -> list[str]:
    return ["mean", "blend", *learners, *["stack"] * bool(learners)]


def all_error_products(sources: MaskSources, true: Masks) -> Array:
    return np.array([error_products(masks, true[row]) for row, masks in enumerate(sources.read())])


def cross_fit_masks(
    sources: MaskSources,
    true: Masks,
    products: Array,
    folds: Array,
    learners: Mapping[str, Learner],
    pool: Executor,
    seeds: int = 1,
    groups: Array | None = None,
    row_weights: Array | None = None,
) -> tuple[MaskStack, dict[str, Array]]:
    """The stack fitted on all rows, and each candidate's out-of-fold profiles."""
    weights, names = held_out_weights(products, folds), [*sources.names, "mean", "blend"]
    table = np.empty((len(names), len(true)), PROFILE)
    for row, masks in enumerate(sources.read()):
        truth = true[row]
        table[:, row] = [profile(m, truth) for m in (*masks, mix(masks), mix(masks, weights[row]))]
    profiles, emptiness = dict(zip(names, table, strict=True)), None
    if learners:
        task, y = TABLE_TASKS["binary"], (true.areas > 0).astype(np.float32)[:, None]
        present = Truth([], ("present",), y, task.target, weights=row_weights)
        goal, inputs = task.goal("logloss", present), sources.emptiness_inputs()
        emptiness, oof = cross_fit(
            inputs, present, folds, groups, goal, learners, pool, range(seeds)
        )
        for name in [*learners, "stack"]:
            profiles[name] = profiles["blend"].copy()
            profiles[name]["presence"] = oof[name][:, 0]
    return MaskStack(fit_weights(products), emptiness), profiles
