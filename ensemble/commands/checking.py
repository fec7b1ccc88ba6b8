"""Scoring and checking a submission file, with no recipe to say what kind it is."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ensemble.commands.guessing import Guess, guess_labels, recognised
from ensemble.submissions.long_form import MARKS, SURE_MARK, LongForm
from ensemble.submissions.options import ScoreOptions
from ensemble.submissions.sample import Sample, without
from ensemble.tasks import TASKS, TableTask, Task, task_named
from ensemble.tasks.tables.formats import with_long_form
from oof.data.files import read_sheet
from oof.data.names import locate, pick
from oof.data.sheet import Sheet
from oof.data.sizing import Sizing
from oof.errors import OutfoldError, some
from oof.store import digest_files
from oof.store.outputs import recorded_beside
from oof.targets import Truth
from oof.targets.labels import guess_id

log = logging.getLogger("outfold")


def score_file(
    path: Path,
    truth_path: Path,
    metric: str,
    task: str | None = None,
    target: Sequence[str] = (),
    unknown: Sequence[str] = (),
    votes: str | int | None = None,
    **given_options: Any,
) -> float:
    options = ScoreOptions(metric, **given_options)
    given = Sample.of(_without_copies(read_sheet(path)))
    given = _widened(given, _long_form(given, truth_path))
    guess = guess_labels(
        truth_path,
        target=target,
        task=task,
        metric=metric,
        submission=given.sheet,
        unknown=unknown,
        other=[name for name in (options.weight, votes) if isinstance(name, str)],
        several_rows=True,
        votes=votes,
    )
    if not options.weight:
        given, guess = _both_widened(given, guess)
    assert given.sheet is not None

    ids = guess.truth.ids
    at = locate(ids, given.sheet.ids(given.id))
    if (at < 0).any():
        raise OutfoldError(f"{path}: no row for {some(pick(ids, at < 0))}; predict every id")
    if len(given.ids) > len(ids):
        log.warning(f"Scoring the {len(ids):,} of {len(given.ids):,} rows that have a truth")
    cells = without(given.sheet, given.id).take(at)
    return guess.task.score(cells, guess.labels, guess.truth, options)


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
    id_column = sample.id_in(submission)
    cells, sizing = without(submission, id_column), Sizing(sample_path.parent, images, size)
    assert sample.sheet is not None
    examples = without(sample.sheet, sample.id)
    task_name = task_name or ("segmentation" if size else None)
    of_layout = sample.problems(submission, lambda cells, sample: [])
    # What outfold wrote suits its recipe's task, of which a guess here knows less.
    trusted = not task_name and not of_layout and _is_own_submission(path)
    try:
        task, truth, sample = _task_to_check(sample, cells, labels_path, task_name)
        if cells.frame.equals(examples.frame):
            log.warning(f"{path} holds the sample's own cells, and no predictions")
            return of_layout
        problems = sample.problems(submission, partial(task.cell_problems, truth=truth))
    except OutfoldError as error:
        if not trusted or (labels_path and not labels_path.exists()):
            raise
        log.warning(f"{path} is as outfold wrote it. Its cells were not checked again: {error}")
        return []
    if trusted and problems:
        found = "; ".join(problems)
        log.warning(f"{path} is as outfold wrote it, though the guessed task finds {found}")
        return []
    ids = submission.text(id_column)
    return problems + (task.size_problems(cells, ids, sizing) if cells.columns else [])


def _task_to_check(
    sample: Sample, cells: Sheet, labels_path: Path | None, task_name: str | None
) -> tuple[Task, Truth | None, Sample]:
    """With the labels that the cells may hold, and the sample in the form that those show."""
    assert sample.sheet is not None
    if not labels_path:
        task = task_named(task_name) if task_name else _task_of_sample(sample, cells)
        return task, task.example_truth(sample.sheet, sample.columns), sample
    guess = guess_labels(labels_path, task=task_name, sample=sample.sheet, several_rows=True)
    if isinstance(guess.task, TableTask):
        if guess.task.name != "multilabel":  # a gap in the labels is no fault of the submission
            unknown = (*guess.labels.unknown, "")
            guess = replace(guess, labels=replace(guess.labels, unknown=unknown))
        sample = with_long_form(sample, guess.truth)
    return guess.task, guess.truth, sample


def _is_own_submission(path: Path) -> bool:
    """Whether `submit` or `predict` wrote a file with this content to this folder."""
    return path.is_file() and f"submission {digest_files([path])}" in recorded_beside(path)


def _without_copies(sheet: Sheet) -> Sheet:
    """A sample that repeats an id makes a submission repeat the row."""
    if sheet.cells(guess_id(sheet)).is_unique().all():
        return sheet
    return sheet.one_row_per_id(guess_id(sheet), sheet.columns)


def _long_form(given: Sample, truth_path: Path) -> LongForm | None:
    """The submission's, if its ids are the truth's ids, each followed by a label."""
    if len(given.columns) > 1 or truth_path.is_dir():
        return None
    truth = read_sheet(truth_path, given.id)
    ids = truth.text(truth.lookup(given.id) or guess_id(truth))
    if (locate(ids, given.ids) >= 0).any():
        return None
    for start in (ids[0] + mark for mark in MARKS):
        if names := [id_.removeprefix(start) for id_ in given.ids if id_.startswith(start)]:
            return LongForm(mark=start.removeprefix(ids[0]), names=names)
    return None


def _both_widened(given: Sample, guess: Guess) -> tuple[Sample, Guess]:
    """A truth in long form too is scored label by label, as the board scores it."""
    labels, name = guess.labels, guess.labels.columns[0]
    if len(given.columns) > 1 or not labels.sheet.is_numeric(name):
        return given, guess
    ids = labels.sheet.text(labels.id)
    long = LongForm(mark=SURE_MARK, names=[*{id_.rpartition(SURE_MARK)[2]: 0 for id_ in ids}])
    if not 1 < len(long.names) <= len(ids) / 2 or not all(SURE_MARK in id_ for id_ in ids):
        return given, guess
    if set(long.rows(list(set(long.images(ids))))) != set(ids):
        return given, guess
    log.info(f"Taking the long form, with the labels {some(long.names)}")
    wide = long.widened(labels.sheet, labels.id, name)
    task = TASKS["multilabel"] if guess.task.name == "binary" else guess.task
    guess = replace(guess, labels=replace(labels, sheet=wide, columns=tuple(long.names)), task=task)
    return _widened(given, long), guess


def _widened(given: Sample, long: LongForm | None) -> Sample:
    if long and given.sheet:
        given.sheet.numbers(given.columns)  # while a bad cell's line is still known
        return Sample.of(long.widened(given.sheet, given.id, given.columns[0]), given.id)
    return given


def _task_of_sample(sample: Sample, cells: Sheet) -> Task:
    """Without labels, names cannot be checked. Numbers can, and their range if probabilities."""
    assert sample.sheet is not None
    if task := recognised(sample.sheet, sample.columns):
        log.info(f"{sample.source}: taking the {task.name} task")
        return task
    if _holds_names(sample, cells):
        log.warning("Taking the cells for tags or classes; pass --labels to check their names")
        return TASKS["multilabel"]
    example = np.nan_to_num(sample.sheet.parse(sample.columns))
    values = cells.parse(cells.columns) if cells.columns else example
    fractions = ((example > 0) & (example < 1)).all()
    inside = (values >= 0) & (values <= 1) if values.shape[1] > 1 else (values > 0) & (values < 1)
    if fractions or (((example >= 0) & (example <= 1)).all() and inside.mean() > 0.5):
        log.info("Taking the cells for probabilities; if they are not, pass --task regression")
        return TASKS["binary"]
    log.info("Taking the cells for numbers, as the sample's are; for names, pass --labels")
    return TASKS["regression"]


def _holds_names(sample: Sample, cells: Sheet) -> bool:
    """A sample of numbers allows only lists of whole ones. One of blanks leaves it to the cells."""
    if sample.holds_words or len(cells.columns) != 1:
        return sample.holds_words
    texts = set(cells.text(cells.columns[0]))
    if any(" " in text for text in texts) and "".join(texts).replace(" ", "").isdigit():
        return not sample.holds_fractions
    return not any(sample.examples) and not cells.is_numeric(cells.columns[0])
