"""The fitted second level: every way of combining the tables, ready for new rows."""

import json
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ensemble.stacking.averages import AVERAGES, average, weighted_mean
from ensemble.stacking.calibrated import CalibratedBlend
from ensemble.stacking.inputs import Inputs
from ensemble.stacking.units import Transformed
from oof.arrays import Array
from oof.errors import OutfoldError
from oof.learners import Features, Learner, describe_learner, make_learner
from oof.targets import Target
from oof.threads import Each

MIX = "weighted_mix"
COMBINATIONS = (*AVERAGES, "hill_climb", "blend", "stack", "merged", MIX)

CHUNK_ROWS, CHUNK_CELLS = 8192, 2_000_000  # predicted at a time


@dataclass(frozen=True)
class Stack:
    target: Target
    transformed: Transformed
    own: int  # the tables after the first `own` are foreign, and join only `merged`
    filled: Collection[int]  # as in `Inputs`
    knots: Array
    hill: Array
    blend: CalibratedBlend
    learners: Mapping[str, Learner]
    models: Mapping[str, list[Any]]  # one for each seed
    merge: CalibratedBlend | None = None
    mix: Mapping[str, float] = field(default_factory=dict)  # the weights that are not 0

    def parts(self, name: str) -> dict[str, float]:
        """The combinations of which this one is a weighted mean: itself, unless it is the mix."""
        return dict(self.mix) if name == MIX else {name: 1.0}

    def predict_one(self, name: str, inputs: Inputs, each: Each = map) -> Array:
        """One combination's predictions, without the work that only the others need."""
        made = np.empty_like(inputs.values[0], np.float32)
        step = int(np.clip(CHUNK_CELLS // made.shape[1], 1000, CHUNK_ROWS))
        chunks = [slice(start, start + step) for start in range(0, len(made), step)]
        predicted = each(lambda rows: self._predict(self.parts(name), inputs.take(rows)), chunks)
        for rows, p in zip(chunks, predicted, strict=True):
            made[rows] = p
        return made

    def _predict(self, parts: Mapping[str, float], inputs: Inputs) -> Array:
        own = inputs.take(slice(None), slice(self.own))
        made = {
            name: average(name, own.values, self.target, self.transformed, self.knots)
            for name in parts.keys() & AVERAGES
        }
        if "hill_climb" in parts:
            made["hill_climb"] = weighted_mean(own.values, self.hill)
        if names := _learners_behind(parts, self.models):
            features = self.blend.features(own)
            corrections = {n: bagged(self.learners[n], self.models[n], features) for n in names}
            made |= corrected(self.blend, features, corrections)
        elif parts.keys() & {"blend", "merged"}:
            made["blend"] = self.blend.predict(own.values)
        if self.merge and "merged" in parts:
            made["merged"] = self.merge.predict(merge_inputs(made, inputs.values[self.own :]))
        return mixed(made, parts)

    def tables_behind(self, name: str) -> set[int]:
        """The positions of the tables whose values reach a combination."""
        needed: set[int] = set()
        for part in self.parts(name):
            if part in AVERAGES:
                needed.update(range(self.own))
            elif part == "hill_climb":
                needed.update(np.flatnonzero(self.hill).tolist())
            else:
                needed.update(self.blend.tables.tolist())
            if part == "merged" and self.merge:
                ours = 1 + bool(self.models)
                needed.update(self.own + t - ours for t in self.merge.tables.tolist() if t >= ours)
        return self.with_lenders(needed)

    def with_lenders(self, tables: set[int]) -> set[int]:
        """These, and all from which they borrow a label."""
        return tables if tables.isdisjoint(self.filled) else tables | set(range(self.own))

    def only_for(self, name: str) -> "Stack":
        """Without the learners that this combination does not use."""
        kept = _learners_behind(self.parts(name), self.models)
        learners, models = ({n: held[n] for n in kept} for held in (self.learners, self.models))
        return replace(self, learners=learners, models=models)  # type: ignore[arg-type]

    def save(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        about = {
            "own": self.own,
            "filled": list(self.filled),
            "transform": asdict(self.transformed),
            "seeds": {name: len(models) for name, models in self.models.items()},
            "learners": {name: describe_learner(each) for name, each in self.learners.items()},
            "mix": self.mix,
        }
        (folder / "stack.json").write_text(json.dumps(about))
        np.savez(folder / "averages.npz", knots=self.knots, hill=self.hill)
        self.blend.save(folder / "blend.npz")
        if self.merge:
            self.merge.save(folder / "merge.npz")
        for name in self.learners:
            for seed, model in enumerate(self.models[name]):
                (folder / f"{name}-{seed}").mkdir(exist_ok=True)
                self.learners[name].save(model, folder / f"{name}-{seed}")

    @classmethod
    def load(cls, folder: Path, target: Target, chosen: str) -> "Stack":
        """With only the learners that `chosen` needs, since their libraries are slow to import.
        Format 1 has only the keys `own` and `seeds`."""
        about = json.loads((folder / "stack.json").read_bytes())
        own, mix, learners = about["own"], about.get("mix", {}), {}
        for name in _learners_behind(mix if mix and chosen == MIX else [chosen], about["seeds"]):
            which, settings = about.get("learners", {}).get(name, (name, {}))
            learners[name] = make_learner(which, {which: settings})[1]
        models = {
            name: [learner.load(folder / f"{name}-{seed}") for seed in range(about["seeds"][name])]
            for name, learner in learners.items()
        }
        transformed = Transformed(**about.get("transform", {}))
        blend, merge = (
            CalibratedBlend.load(file, target, transformed) if file.exists() else None
            for file in (folder / "blend.npz", folder / "merge.npz")
        )
        assert blend
        with np.load(folder / "averages.npz") as saved:
            knots, hill = saved["knots"], saved["hill"]
        filled = about.get("filled", range(own + (len(merge.tables) if merge else 0)))
        return cls(
            target, transformed, own, filled, knots, hill, blend, learners, models, merge, mix
        )


def _learners_behind(combinations: Collection[str], learners: Collection[str]) -> list[str]:
    return [name for name in learners if not {name, "stack", "merged"}.isdisjoint(combinations)]


def combination_names(learners: Collection[str], foreign: int) -> list[str]:
    learnt = [*learners, "stack"] if learners else []
    return [*AVERAGES, "hill_climb", "blend", *learnt, *["merged"] * bool(foreign), MIX]


def bagged(learner: Learner, models: list[Any], features: Features) -> Array:
    correction = np.mean([learner.correct(model, features) for model in models], axis=0)
    if not np.isfinite(correction).all():
        raise OutfoldError(f"{type(learner).__name__} diverged; lower its learning_rate")
    return correction


def corrected(
    blend: CalibratedBlend, features: Features, corrections: Mapping[str, Array]
) -> dict[str, Array]:
    """The blend, each learner on top of it, and the learners' average in logits."""
    added = {"blend": 0, **corrections, "stack": np.mean(list(corrections.values()), axis=0)}
    return {name: blend.finish(features.blend + each) for name, each in added.items()}


def merge_inputs(made: Mapping[str, Array], foreign: Array) -> Array:
    return np.concatenate([[made[name] for name in ("blend", "stack") if name in made], foreign])


def mixed(
    made: Mapping[str, Array], weights: Mapping[str, float], rows: Any = slice(None)
) -> Array:
    """As departures from the first part, so that parts that agree are not changed by rounding."""
    first, *others = weights
    start = made[first][rows]
    total = start.astype(np.float32)
    for name in others:
        total += weights[name] * (made[name][rows] - start)
    return total
