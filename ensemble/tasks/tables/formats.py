"""Predictions as the columns that a sample asks for."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ensemble.decisions.fitted import Decision
from ensemble.submissions.sample import Sample
from ensemble.tasks.tables.task import TableTask
from oof.arrays import Array
from oof.errors import OutfoldError, some
from oof.models.imported.columns import spellings
from oof.targets import Truth


def label_columns(columns: Sequence[str], truth: Truth, source: object) -> Sequence[str]:
    """The sample's columns in the order of the labels."""
    if len(columns) == 1:
        return columns
    for match in spellings(truth.labels, truth.classes, columns):
        if match.labels == truth.labels and len(match.columns) == len(columns):
            return match.columns
    raise OutfoldError(
        f"{source}: its columns {some(columns)} are not the labels {some(truth.labels)}; "
        "correct [data] target, or list every label under [data] classes"
    )


def submission_frame(
    sample: Sample,
    p: Array,
    decision: Decision,
    decided: bool,
    task: TableTask,
    truth: Truth,
    separator: str | None,
) -> pl.DataFrame:
    """`decided` says whether the metric scores decisions. Tags and classes always need them."""
    columns = label_columns(sample.columns, truth, "the sample submission")
    if len(columns) == 1 and (decided or len(truth.labels) > 1):
        cells = [task.cells(decision(p), truth, separator or " ")]
    else:
        values = (
            decision(p).astype(np.int8 if truth.target.probabilistic else p.dtype)
            if decided
            else decision.adjust(p)
        )
        cells = list((values if len(columns) == p.shape[1] else np.hstack([1 - values, values])).T)
    by_name = {sample.id: sample.ids, **dict(zip(columns, cells, strict=True))}
    return pl.DataFrame({column: by_name[column] for column in sample.header})
