"""Scoring and checking a submission file, with no recipe to say what kind it is."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ensemble.submissions.sample import Sample, without
from ensemble.tasks import TASKS, Task, task_named
from oof.data.files import read_sheet
from oof.data.names import locate, pick
from oof.data.sheet import Sheet
from oof.data.sizing import Sizing
from oof.errors import OutfoldError, some
from oof.targets import TARGETS, Truth
from oof.targets.guess import guess_columns
from oof.targets.labels import Labels, guess_id

NUMBER_METRICS = ("rmse", "mae", "spearman")
log = logging.getLogger("outfold")


def score_file(
    path: Path,
    truth_path: Path,
    metric: str,
    task_name: str | None = None,
    target: Sequence[str] = (),
) -> float:
    submission = read_sheet(path)
    id_column = guess_id(submission)
    cells = without(submission, id_column)
    labels = _labels_for(truth_path, id_column, target, cells.columns)
    ids = labels.sheet.ids(labels.id)
    at = locate(ids, submission.ids(id_column))
    if (at < 0).any():
        raise OutfoldError(f"{path}: no row for {some(pick(ids, at < 0))}; predict every id")
    if len(submission) > len(ids):
        log.warning(f"Scoring the {len(ids):,} of {len(submission):,} rows that have a truth")
    task = task_named(task_name) if task_name else _task_for(metric, labels, cells)
    return task.score(cells.take(at), labels.sheet, labels.columns, metric)


def check_file(
    path: Path,
    sample_path: Path,
    labels_path: Path | None = None,
    task_name: str | None = None,
    images: Sequence[Path] = (),
    size: tuple[int, int] | None = None,
) -> list[str]:
    sample = Sample.read(sample_path)
    submission = read_sheet(path, sample.id)
    task, truth = task_named(task_name) if task_name else None, None
    if labels_path:
        labels = _labels_for(labels_path, sample.id, (), sample.columns)
        task, truth, _ = read_any_truth(labels, task_name)
    task, id_column = task or _task_of_sample(sample, submission), sample.id_in(submission)
    cells, sizing = without(submission, id_column), Sizing(sample_path.parent, images, size)
    assert sample.sheet is not None
    truth = truth or task.example_truth(sample.sheet, sample.columns)
    problems = sample.problems(submission, partial(task.cell_problems, truth=truth))
    return problems + (
        task.size_problems(cells, submission.text(id_column), sizing) if cells.columns else []
    )


def _labels_for(
    path: Path, id_column: str, target: Sequence[str], submitted: Sequence[str]
) -> Labels:
    if path.is_dir():
        return Labels.open(path, None, ())
    sheet = read_sheet(path, id_column)
    same = submitted if all(map(sheet.lookup, submitted)) else ()
    return Labels.of(sheet, sheet.lookup(id_column), target or same)


def read_any_truth(
    labels: Labels, task_name: str | None, metric: str | None = None
) -> tuple[Task, Truth, str | None]:
    """The task, guessed unless it is named, its truth, and the mark between its tags."""
    task = task_named(task_name) if task_name else recognised(labels.sheet, labels.columns)
    separator = None
    if not task or task.target is TARGETS["multilabel"]:
        guess, separator = guess_columns(labels.sheet, labels.columns)
        task = task or _suiting(guess.name, metric, labels)
    return task, labels.truth(task.target, separator), separator


def recognised(sheet: Sheet, columns: Sequence[str]) -> Task | None:
    return next((task for task in TASKS.values() if task.recognises(sheet, columns)), None)


def _suiting(guess: str, metric: str | None, labels: Labels) -> Task:
    """Whole numbers may be classes or values, and the metric tells which."""
    numbered = len(labels.columns) == 1 and labels.sheet.is_numeric(labels.columns[0])
    if metric == "spearman" or (numbered and guess == "multiclass" and metric in NUMBER_METRICS):
        return TASKS["regression"]
    of_classes = metric in set(TASKS["multiclass"].metric_names()) - {*NUMBER_METRICS, "qwk"}
    return TASKS["multiclass" if numbered and guess == "regression" and of_classes else guess]


def _task_for(metric: str, labels: Labels, cells: Sheet) -> Task:
    """The task that the truth looks like, unless the metric or the submission rules it out."""
    sheet, columns = labels.sheet, labels.columns
    having = [task for task in TASKS.values() if metric in task.metric_names()]
    if task := having[0] if len(having) == 1 else recognised(sheet, columns):
        return task
    guess = guess_columns(sheet, columns)[0].name
    single = len(columns) == len(cells.columns) == 1
    if single and metric in (*NUMBER_METRICS, "qwk") and sheet.is_numeric(columns[0]):
        return TASKS["regression"]
    if single and guess in ("binary", "multiclass"):
        true, given = set(sheet.text(columns[0])), set(cells.text(cells.columns[0]))
        if any(not cell or " " in cell for cell in given - true):
            return TASKS["multilabel"]
        if len(true | given) > 2 and not any("." in cell for cell in given - true):
            return TASKS["multiclass"]
    return _suiting(guess, metric, labels)


def _task_of_sample(sample: Sample, submission: Sheet) -> Task:
    """Without labels, only numbers can be checked, and their range only for probabilities."""
    sheet, columns = sample.sheet, sample.columns
    assert sheet is not None
    if task := recognised(sheet, columns):
        return task
    example = sheet.parse(columns)
    own = [column for column in map(submission.lookup, columns) if column]
    spaced = len(own) == 1 and any(" " in cell for cell in submission.text(own[0]))
    if spaced or not np.isfinite(example).all():
        return TASKS["multilabel"]
    values = submission.parse(own) if own else example
    fractions = ((values > 0) & (values < 1)).mean() > 0.5 or ((example > 0) & (example < 1)).all()
    unit = ((example >= 0) & (example <= 1)).all() and (len(columns) > 1 or fractions)
    if unit and ((values < 0) | (values > 1)).mean() > 0.5:
        log.warning("Taking the columns for probabilities; if they are not, pass --task regression")
    return TASKS["binary" if unit else "regression"]
