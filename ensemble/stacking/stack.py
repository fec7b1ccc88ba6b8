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
from oof.learners import LEARNERS, Features, Learner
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
        own, target = inputs.take(slice(None), slice(self.own)), self.target
        features = self.basis.features(own, target)
        plain = each(lambda values: averages(values, self.knots, target), [own.values])
        corrections = each(
            lambda n: bagged(self.learners[n], self.models[n], features), self.models
        )
        made = {**next(iter(plain)), "hill_climb": np.tensordot(self.hill, own.values, 1)}
        made |= learnt(self.basis, features, dict(zip(self.models, corrections, strict=True)))
        if self.merge:
            made["merged"] = blended(self.merge, merge_inputs(made, inputs, self.own), target)
        return made

    def save(self, folder: Path) -> None:
        """Outside estimators have no safe format, and are left out."""
        folder.mkdir(exist_ok=True)
        kept = [name for name, learner in self.learners.items() if learner.exportable]
        seeds = {name: len(self.models[name]) for name in kept}
        (folder / "stack.json").write_text(json.dumps({"own": self.own, "seeds": seeds}))
        np.savez(folder / "averages.npz", knots=self.knots, hill=self.hill)
        np.savez(folder / "blend.npz", **vars(self.basis))
        if self.merge:
            np.savez(folder / "merge.npz", **vars(self.merge))
        for name in kept:
            for seed, model in enumerate(self.models[name]):
                (folder / f"{name}-{seed}").mkdir(exist_ok=True)
                self.learners[name].save(model, folder / f"{name}-{seed}")

    @classmethod
    def load(cls, folder: Path, target: Target) -> "Stack":
        about = json.loads((folder / "stack.json").read_bytes())
        arrays = {file.stem: dict(np.load(file)) for file in folder.glob("*.npz")}
        learners = {name: LEARNERS[name]() for name in about["seeds"]}
        models = {
            name: [learners[name].load(folder / f"{name}-{seed}") for seed in range(seeds)]
            for name, seeds in about["seeds"].items()
        }
        merge = Basis(**arrays["merge"]) if "merge" in arrays else None
        knots, hill = arrays["averages"]["knots"], arrays["averages"]["hill"]
        basis = Basis(**arrays["blend"])
        return cls(target, about["own"], knots, hill, basis, learners, models, merge)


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
