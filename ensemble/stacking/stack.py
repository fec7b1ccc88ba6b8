"""The fitted second level: every way of combining the tables, ready for new rows."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ensemble.stacking.averages import logit_mean, rank_mean
from ensemble.stacking.basis import Basis
from ensemble.stacking.inputs import Inputs
from oof.arrays import Array
from oof.errors import OutfoldError
from oof.learners import Features, Learner, describe_learner, make_learner
from oof.targets import Target
from oof.threads import Each

AVERAGES = ("mean", "logit_mean", "rank_mean", "hill_climb")
COMBINATIONS = (*AVERAGES, "blend", "stack", "merged")


@dataclass(frozen=True)
class Stack:
    target: Target
    own: int  # the tables after the first `own` are foreign, and join only `merged`
    knots: Array
    hill: Array
    basis: Basis
    learners: Mapping[str, Learner]
    models: Mapping[str, list[Any]]  # one for each seed
    merge: Basis | None

    def predict(self, inputs: Inputs, each: Each = map) -> dict[str, Array]:
        """Every combination's predictions."""
        own = inputs.take(slice(None), slice(self.own))
        plain = each(self._averages, [own.values])
        fitted = self._fitted(inputs, self.models, each)
        return {**next(iter(plain)), **fitted}

    def predict_one(self, name: str, inputs: Inputs, each: Each = map) -> Array:
        """One combination's, without the work that only the others need."""
        values = inputs.values[: self.own]
        if name == "mean":
            return values.mean(axis=0)
        if name in AVERAGES:
            return self._averages(values)[name]
        return self._fitted(inputs, _learners_behind(name, self.models), each)[name]

    def _averages(self, values: Array) -> dict[str, Array]:
        climbed = np.tensordot(self.hill, values, 1)
        return averages(values, self.knots, self.target) | {"hill_climb": climbed}

    def _fitted(self, inputs: Inputs, learners: Collection[str], each: Each) -> dict[str, Array]:
        features = self.basis.features(inputs.take(slice(None), slice(self.own)), self.target)
        corrections = each(lambda n: bagged(self.learners[n], self.models[n], features), learners)
        made = learnt(self.basis, features, dict(zip(learners, corrections, strict=True)))
        if self.merge and len(learners) == len(self.models):
            made["merged"] = blended(self.merge, merge_inputs(made, inputs, self.own), self.target)
        return made

    def save(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        seeds = {name: len(models) for name, models in self.models.items()}
        learners = {name: describe_learner(learner) for name, learner in self.learners.items()}
        about = {"own": self.own, "seeds": seeds, "learners": learners}
        (folder / "stack.json").write_text(json.dumps(about))
        np.savez(folder / "averages.npz", knots=self.knots, hill=self.hill)
        np.savez(folder / "blend.npz", **vars(self.basis))
        if self.merge:
            np.savez(folder / "merge.npz", **vars(self.merge))
        for name in self.learners:
            for seed, model in enumerate(self.models[name]):
                (folder / f"{name}-{seed}").mkdir(exist_ok=True)
                self.learners[name].save(model, folder / f"{name}-{seed}")

    @classmethod
    def load(cls, folder: Path, target: Target, chosen: str) -> "Stack":
        """With only the learners that `chosen` needs, since their libraries are slow to import."""
        about = json.loads((folder / "stack.json").read_bytes())
        arrays = {file.stem: dict(np.load(file)) for file in folder.glob("*.npz")}
        learners = {}
        for name in _learners_behind(chosen, about["seeds"]):
            which, settings = about.get("learners", {}).get(name, (name, {}))  # format 1 has none
            learners[name] = make_learner(which, {which: settings})[1]
        models = {
            name: [learner.load(folder / f"{name}-{seed}") for seed in range(about["seeds"][name])]
            for name, learner in learners.items()
        }
        merge = Basis(**arrays["merge"]) if chosen == "merged" else None
        knots, hill = arrays["averages"]["knots"], arrays["averages"]["hill"]
        basis = Basis(**arrays["blend"])
        return cls(target, about["own"], knots, hill, basis, learners, models, merge)


def _learners_behind(combination: str, learners: Collection[str]) -> list[str]:
    return [name for name in learners if combination in (name, "stack", "merged")]


def combination_names(learners: Collection[str], foreign: int) -> list[str]:
    return [*AVERAGES, "blend", *learners, *["stack"] * bool(learners), *["merged"] * bool(foreign)]


def averages(values: Array, knots: Array, target: Target) -> dict[str, Array]:
    return {
        "mean": values.mean(axis=0),
        "logit_mean": logit_mean(values, target),
        "rank_mean": rank_mean(values, knots, target),
    }


def bagged(learner: Learner, models: list[Any], features: Features) -> Array:
    correction = np.mean([learner.correct(model, features) for model in models], axis=0)
    if not np.isfinite(correction).all():
        raise OutfoldError(f"{type(learner).__name__} diverged; lower its learning_rate")
    return correction


def learnt(basis: Basis, features: Features, corrections: Mapping[str, Array]) -> dict[str, Array]:
    """The blend, each learner on top of it, and the learners' average in logits."""
    added = {"blend": 0, **corrections}
    if corrections:
        added["stack"] = np.mean(list(corrections.values()), axis=0)
    return {name: basis.finish(features.blend + c, features.target) for name, c in added.items()}


def blended(basis: Basis, inputs: Inputs, target: Target) -> Array:
    return basis.finish(basis.features(inputs, target).blend, target)


def merge_inputs(made: Mapping[str, Array], inputs: Inputs, own: int) -> Inputs:
    ours = [made[name] for name in ("blend", "stack") if name in made]
    return Inputs(np.concatenate([ours, inputs.values[own:]]), inputs.extra)
