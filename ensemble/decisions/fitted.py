"""Fitted decisions: plain data that turns predictions into what is submitted."""

from collections.abc import Callable
from typing import Annotated, Literal, TypeAlias

import numpy as np
from pydantic import BaseModel, Field

from ensemble.decisions.expected_f import best_sets
from oof.arrays import Array


class Unchanged(BaseModel):
    kind: Literal["unchanged"] = "unchanged"

    def __call__(self, p: Array) -> Array:
        return p


class TopClass(BaseModel):
    kind: Literal["top"] = "top"

    def __call__(self, p: Array) -> Array:
        return np.arange(p.shape[1]) == p.argmax(axis=1)[:, None]


class Cuts(BaseModel):
    """A label is on where p > cut. There is one cut, or one per label."""

    kind: Literal["cuts"] = "cuts"
    cuts: list[float]

    def __call__(self, p: Array) -> Array:
        return p > np.array(self.cuts, p.dtype)


class ExpectedF(BaseModel):
    kind: Literal["expected_f"] = "expected_f"
    beta: float

    def __call__(self, p: Array) -> Array:
        return best_sets(p, self.beta)


class Grades(BaseModel):
    """Cuts along a value, or along the expected class number where there are classes."""

    kind: Literal["grades"] = "grades"
    cuts: list[float]
    grades: list[float]

    def __call__(self, p: Array) -> Array:
        chosen = np.array(self.grades, p.dtype)[np.searchsorted(self.cuts, position(p))][:, None]
        return chosen if p.shape[1] == 1 else chosen == np.arange(p.shape[1])


class Exclusive(BaseModel):
    """At most one label of each group; exactly one where `always` says so."""

    kind: Literal["exclusive"] = "exclusive"
    groups: list[list[int]]
    always: list[bool]
    then: "Decision"

    def __call__(self, p: Array) -> Array:
        on = self.then(sharpen(p, self.groups, self.always))
        for group, always in zip(self.groups, self.always, strict=True):
            on[:, group] = TopClass()(p[:, group]) & (on[:, group] | always)
        return on


Decision: TypeAlias = Annotated[
    Unchanged | TopClass | Cuts | ExpectedF | Grades | Exclusive, Field(discriminator="kind")
]
# (y, p, folds) -> a decision fitted on all rows, then one fitted without each fold
Rule: TypeAlias = Callable[[Array, Array, Array | None], list[Decision]]


def position(p: Array) -> Array:
    return p[:, 0] if p.shape[1] == 1 else p @ np.arange(p.shape[1])


def sharpen(p: Array, groups: list[list[int]], always: list[bool]) -> Array:
    sharp = p.copy()
    for group, certain in zip(groups, always, strict=True):
        sharp[:, group] = TopClass()(p[:, group]) * (1 if certain else p[:, group])
    return sharp
