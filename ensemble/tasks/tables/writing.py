"""Predictions as the columns that a sample asks for."""

import logging
from typing import Any

import numpy as np

from ensemble.decisions.fitted import Decision, OnColumns, TopK
from ensemble.decisions.goal import Goal
from ensemble.submissions.sample import Sample
from ensemble.tasks.tables.formats import NO, Form
from ensemble.tasks.tables.task import TableTask
from oof.arrays import Array
from oof.data.names import pick
from oof.errors import OutfoldError, some
from oof.metrics.classes import MapAtK
from oof.metrics.subset import Subset
from oof.targets import Truth

log = logging.getLogger("outfold")


def submission_columns(
    form: Form,
    p: Array,
    decision: Decision,
    decided: bool,
    task: TableTask,
    truth: Truth,
    separator: str,
) -> list[Any]:
    """`decided` says whether the metric scores decisions. Tags and classes always need them."""
    inner = decision.then if isinstance(decision, OnColumns) else decision
    ranked = inner.k if isinstance(inner, TopK) else form.listed
    if form.kind == "columns" or (truth.classes and not decided):
        values = decision.adjust(p)
        if decided and not ranked:
            values = decision(p)
            values = values.astype(np.int8) if truth.target.probabilistic else _whole(values)
        # In single precision, one less a small probability would lose its order.
        no = 1 - values[:, 0].astype(np.int8 if decided else float)
        return [no if at == NO else values[:, at] for at in form.positions.values() or [0]]

    separator = form.separator or separator
    is_tags = truth.target.activation == "sigmoid" and not truth.classes
    if form.kind == "cell" and (ranked > 1 or is_tags):
        _require_separable(truth, separator)
    if not ranked:
        return [task.cells(decision(p), truth, separator)]
    places = TopK(k=ranked)(decision.adjust(p))
    lists = [pick(truth.labels, (places == at).argmax(axis=1)) for at in range(1, places.max() + 1)]
    return lists if form.kind == "places" else [list(map(separator.join, zip(*lists, strict=True)))]


def require_scored_form(form: Form, goal: Goal, sample: Sample) -> None:
    """Say where the board does not score all that was predicted, or scores another form."""
    if isinstance(goal.metric, Subset):
        log.info(f"{sample.source} asks only for {some(form.positions)}, so only that is scored")
    named = form.kind == "cell" and not form.listed and goal.target.name != "binary"
    if named and not goal.metric.decided:
        log.warning(
            f"{sample.source} holds names, and {goal.name} scores probabilities, so the board's "
            "score is not the submission's; set [data] metric to the competition's"
        )
    if form.listed > 1 and goal.metric.decided and not isinstance(goal.metric, MapAtK):
        raise OutfoldError(
            f"{sample.source}: it ranks {form.listed} classes a row, and {goal.name} scores one; "
            f'set [data] metric = "map:{form.listed}"'
        )


def warn_of_unscored_decisions(
    form: Form, decision: Decision, goal: Goal, task: TableTask, truth: Truth, held_out: Array
) -> None:
    """For a file of decisions under a metric of probabilities: say what the decisions score."""
    name = "f2" if truth.target.name == "multilabel" else "accuracy"
    decided = decision(held_out)
    if form.listed and not truth.classes:
        name, decided = f"map:{form.listed}", TopK(k=form.listed)(decision.adjust(held_out))
    metric = task.goal(name, truth, form.submitted(truth)).metric
    log.warning(
        f"The file holds decisions, which {goal.name} does not score. Made in the same way for "
        f"the held-out rows, they score {name} {metric(truth.y, decided, truth.cell_weights):.4f}"
    )


def _require_separable(truth: Truth, separator: str) -> None:
    if unfit := [label for label in truth.labels if separator in label]:
        raise OutfoldError(
            f"the labels {some(unfit)} cannot be listed with {separator!r} between them; "
            "set [data] separator, or use a sample with a column per label"
        )


def _whole(grades: Array) -> Array:
    return grades.round().astype(np.int64)
