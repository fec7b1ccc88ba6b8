"""Fitted decisions: plain data that turns predictions into what is submitted."""

from typing import Annotated, Literal, Protocol, TypeAlias

import numpy as np
from pydantic import BaseModel, Field

from ensemble.decisions.expected_f import best_sets
from oof.arrays import Array
from oof.metrics.classes import top_places
from oof.metrics.losses import log_scale
from oof.targets import TARGETS


class Fitted(BaseModel):
    """Calling a decision gives tags, classes or values. `adjust` gives what to submit where the
    metric scores probabilities or values."""

    def adjust(self, p: Array) -> Array:
        return p


class Unchanged(Fitted):
    kind: Literal["unchanged"] = "unchanged"

    def __call__(self, p: Array) -> Array:
        return p


class TopClass(Fitted):
    kind: Literal["top"] = "top"

    def __call__(self, p: Array) -> Array:
        return np.arange(p.shape[1]) == p.argmax(axis=1)[:, None]


class TopK(Fitted):
    """Each label's place in its row's list: 1 for the likeliest, and 0 past the first k."""

    kind: Literal["top_k"] = "top_k"
    k: int

    def __call__(self, p: Array) -> Array:
        return top_places(p, self.k)


class Offsets(Fitted):
    """Each label's logit is multiplied by `power`, and its offset is added."""

    kind: Literal["offsets"] = "offsets"
    offsets: list[float]
    power: float = 1
    one_hot: bool = True

    def adjust(self, p: Array) -> Array:
        target = TARGETS["multiclass" if self.one_hot else "multilabel"]
        return target.activate(self.power * target.link(p) + np.array(self.offsets, p.dtype))

    def __call__(self, p: Array) -> Array:
        return TopClass()(self.adjust(p)) if self.one_hot else self.adjust(p) > 0.5


class Line(Fitted):
    """slope x value + shift for each column, on the scale of log(1 + value) if `logs`."""

    kind: Literal["line"] = "line"
    slopes: list[float] = [1]
    shifts: list[float] = [0]
    logs: bool = False
    rounded: bool = False

    def adjust(self, p: Array) -> Array:
        values = (log_scale(p) if self.logs else p) * np.array(self.slopes) + self.shifts
        values = np.expm1(np.maximum(values, 0)) if self.logs else values
        return (values.round() + 0 if self.rounded else values).astype(p.dtype)

    def __call__(self, p: Array) -> Array:
        return self.adjust(p)


class Thresholds(Fitted):
    """A label is on above its threshold. `cuts` holds one for all labels, or one for each."""

    kind: Literal["cuts"] = "cuts"
    cuts: list[float]

    def __call__(self, p: Array) -> Array:
        return p > np.array(self.cuts, p.dtype)


class ExpectedF(Fitted):
    kind: Literal["expected_f"] = "expected_f"
    beta: float

    def __call__(self, p: Array) -> Array:
        return best_sets(p, self.beta)


class Grades(Fitted):
    """Cuts along a value, or along the expected class number where there are classes."""

    kind: Literal["grades"] = "grades"
    cuts: list[float]
    grades: list[float]

    def __call__(self, p: Array) -> Array:
        chosen = np.array(self.grades, p.dtype)[np.searchsorted(self.cuts, position(p))][:, None]
        return chosen if p.shape[1] == 1 else chosen == np.arange(p.shape[1])


class Exclusive(Fitted):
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


class OnColumns(Fitted):
    """A decision for the labels that are submitted. It says nothing of the others."""

    kind: Literal["columns"] = "columns"
    columns: list[int]
    then: "Decision"

    def adjust(self, p: Array) -> Array:
        adjusted = p.copy()
        adjusted[:, self.columns] = self.then.adjust(p[:, self.columns])
        return adjusted

    def __call__(self, p: Array) -> Array:
        part = self.then(p[:, self.columns])
        decided = np.zeros(p.shape, part.dtype)
        decided[:, self.columns] = part
        return decided


Decision: TypeAlias = Annotated[
    Unchanged
    | TopClass
    | TopK
    | Offsets
    | Line
    | Thresholds
    | ExpectedF
    | Grades
    | Exclusive
    | OnColumns,
    Field(discriminator="kind"),
]


class Rule(Protocol):
    def __call__(
        self, y: Array, p: Array, folds: Array | None, weights: Array | None = None
    ) -> list[Decision]:
        """A decision fitted on all rows, and then one fitted without each fold."""


def position(p: Array) -> Array:
    return p[:, 0] if p.shape[1] == 1 else p @ np.arange(p.shape[1])


def sharpen(p: Array, groups: list[list[int]], always: list[bool]) -> Array:
    sharp = p.copy()
    for group, certain in zip(groups, always, strict=True):
        sharp[:, group] = TopClass()(p[:, group]) * (1 if certain else p[:, group])
    return sharp
