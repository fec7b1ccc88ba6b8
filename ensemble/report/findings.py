"""What a task has to say in the report. What is left empty is not drawn."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Protocol

import polars as pl

from ensemble.pipeline.job import Job
from oof.arrays import Array
from oof.metrics import Scores
from oof.threads import Each

MISTAKES, THUMBNAIL = 12, (160, 160)


class TaskFindings(Protocol):
    """The functions in each task's findings module."""

    def findings(self, job: Job) -> "Findings": ...

    def blend_weights(self, job: Job) -> dict[str, float]:
        """Each base model's weight in the blend."""

    def oof_columns(self, job: Job) -> dict[str, Array]:
        """The chosen candidate's cross-fitted predictions, with a value for each shared row."""


def findings_of(job: Job) -> TaskFindings:
    return import_module(job.task.findings)


@dataclass(frozen=True)
class Mistake:
    id: str
    caption: str
    picture: Array | None = None  # (height, width, 3) bytes, a few hundred pixels wide at most


@dataclass(frozen=True)
class Curve:
    x: Array
    y: Array


@dataclass(frozen=True)
class Confusion:
    note: str
    rows: Sequence[str]
    columns: Sequence[str]
    counts: Array  # (rows, columns)
    right: Array  # where the counts are of right predictions


@dataclass(frozen=True)
class MetadataGains:
    """The rise in one learner's held-out loss when it is fitted without metadata."""

    learner: str
    loss: float  # with all of the metadata
    columns: Sequence[str]
    total: tuple[float, float]  # the rise without any, and its standard error
    each: Mapping[str, tuple[float, float]]  # without one column


@dataclass(frozen=True)
class Findings:
    # For each base model, its errors on a shared sample of cells, to be correlated.
    errors: Mapping[str, Array] = field(default_factory=dict)
    weights: Mapping[str, float] = field(default_factory=dict)
    # For each base model, how much the held-out loss rises without it, and the standard error.
    drop_costs: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    # A score for each label or other part of the data, and what that score is.
    parts: Mapping[str, float] = field(default_factory=dict)
    parts_title: str = ""
    thresholds: Mapping[str, Curve] = field(default_factory=dict)  # a score against a threshold
    thresholds_title: str = ""
    # A sample of the chosen candidate's predicted values, and the truth for each.
    calibration: Curve | None = None
    metadata: MetadataGains | None = None
    confusion: Confusion | None = None
    mistakes: Sequence[Mistake] = ()
    # Rows whose label is likely wrong, the likeliest first. The first column is the id.
    wrong_labels: pl.DataFrame | None = None
    # For each base model, a sample of its OOF values and of its test values.
    shift: Mapping[str, tuple[Array, Array]] = field(default_factory=dict)


def drop_costs(
    names: Sequence[str], blend_of: Callable[[list[int]], Scores], each: Each = map
) -> dict[str, tuple[float, float]]:
    """`blend_of` gives the held-out loss of a blend of the models at these positions."""
    if len(names) < 2:
        return {}
    every = list(range(len(names)))
    full, *without = each(blend_of, [every, *(every[:n] + every[n + 1 :] for n in every)])
    costs = zip(names, map(full.gain, without), strict=True)
    return {name: (cost.score(), cost.error()) for name, cost in costs}
