"""The guesses about one labels file, put together."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ensemble.commands.guessing import columns
from ensemble.commands.guessing.evidence import Evidence, PredictionFile
from ensemble.commands.guessing.tasks import guess_task
from ensemble.tasks import Task, task_named
from oof.data.files import read_sheet
from oof.data.names import locate, natural_order
from oof.data.sheet import Sheet
from oof.errors import some
from oof.spelling import canonical, respelt, without_point_zero
from oof.targets import Truth
from oof.targets.labels import Labels, is_flag
from oof.targets.multilabel import likely_separator

log = logging.getLogger("outfold")

NEGATIVE = re.compile(
    r"(no|non|not|without)([\W_].*)?|n|neg(ative)?|false|absent|none|normal|healthy|benign|control"
    r"|uninfected|background|other|ok|good",
    re.IGNORECASE,
)
UNKNOWN_SHARE = 0.02  # fewer blanks than this among 0/1 cells are slips, and are reported


@dataclass(frozen=True)
class Guess:
    labels: Labels  # with one row for each id
    task: Task
    classes: tuple[str, ...]  # no and yes, for a binary target that does not hold 0 and 1
    sheet: Sheet  # with all its rows

    @cached_property
    def truth(self) -> Truth:
        return self.labels.truth(self.task.target, names=self.classes)

    @property
    def other_columns(self) -> list[str]:
        """Those that are neither the id nor the target."""
        labels = self.labels
        return [c for c in self.sheet.columns if c != labels.id and not labels.is_target(c)]

    def __str__(self) -> str:
        labels = self.labels
        parts = [f"the {self.task.name} task", f"the id {labels.id!r}"]
        parts.append(f"the target {some(labels.columns, 3)}")
        if self.classes:
            parts.append(f"{self.classes[1]!r} as the positive class")
        if labels.unknown:
            parts.append(f"{some(labels.unknown)} as unknown")
        return f"{self.sheet.path}: taking {'; '.join(parts)}"


def guess_labels(
    path: Path,
    id_column: str | None = None,
    target: Sequence[str] = (),
    task: str | None = None,
    metric: str | None = None,
    sample: Sheet | None = None,
    submission: Sheet | None = None,
    tables: Sequence[Sheet] = (),
    test_rows: Sheet | None = None,
    unknown: Sequence[str] = (),
    other: Sequence[str] = (),
    several_rows: bool = False,
    votes: str | int | None = None,
    in_order: bool = False,
) -> Guess:
    """Guess whatever is not given, and log what was taken.

    `sample`, `submission`, the OOF `tables` and `test_rows` (the test ids with their metadata)
    are evidence. `other` names columns that are not the target. With `several_rows`, an id may
    have a row for each of its images. With `in_order`, tables without ids follow the labels file.
    """
    shown = [
        PredictionFile.of(sheet, id_column) if sheet else None for sheet in (sample, submission)
    ]
    outputs = [PredictionFile.of(sheet, id_column) for sheet in tables]
    evidence = Evidence(metric, shown[0], shown[1], outputs, test_rows, in_order)
    labels = _open(path, id_column, target, other, evidence)
    whole = labels.sheet
    if several_rows:
        labels = replace(labels, sheet=whole.one_row_per_id(labels.id, labels.columns))
    labels = replace(labels, unknown=tuple(unknown) or _unknown_flags(labels), votes=votes)
    sheet, names = labels.sheet, labels.columns
    if votes and not task:
        task = "binary" if len(names) == 1 else "multilabel"
    kind = task_named(task) if task else guess_task(sheet, names, labels.unknown, evidence)
    if kind.name == "multilabel" and len(names) == 1:
        labels = replace(labels, separator=likely_separator(set(sheet.text(names[0]))))
    classes = _no_and_yes(labels, evidence) if kind.name == "binary" and len(names) == 1 else ()
    guess = Guess(labels, kind, classes, whole)
    log.info(str(guess))
    return guess


def _open(
    path: Path,
    id_column: str | None,
    target: Sequence[str],
    other: Sequence[str],
    evidence: Evidence,
) -> Labels:
    if path.is_dir():
        return Labels.open(path, None, ())
    shown_id = evidence.answer.id if evidence.answer else None
    expected = id_column or next(iter(target), None) or shown_id
    sheet = read_sheet(path, expected)
    id_column = id_column or columns.id_column(sheet, evidence)
    target = target or columns.target_columns(sheet, [id_column, *other], evidence)
    return Labels.of(sheet, id_column, target)


def _unknown_flags(labels: Labels) -> tuple[str, ...]:
    """Blanks and -1 among columns that also hold both 0 and 1, as CheXpert's do."""
    sheet, names = labels.sheet, labels.columns
    if len(names) < 2 or not all(is_flag(sheet, name, or_unknown=True) for name in names):
        return ()
    values = sheet.parse(names)
    if not (values == 0).any() or not (values == 1).any():
        return ()
    counts = {"": np.isnan(values).sum(), "-1": (values == -1).sum()}
    common = sum(counts.values()) >= max(UNKNOWN_SHARE * values.size, 3)
    return tuple(cell for cell, count in counts.items() if count and common)


def _no_and_yes(labels: Labels, evidence: Evidence) -> tuple[str, ...]:
    """The positive class is the one that the user's files predict, or else the one that sounds
    so, or else the one that sorts last."""
    cells = respelt(labels.sheet.text(labels.columns[0]), without_point_zero)
    classes = tuple(natural_order(set(cells) - set(labels.unknown)))
    numbers = labels.sheet.parse(labels.columns)
    if len(classes) != 2 or "" in classes or ((numbers >= 0) & (numbers <= 1)).all():
        return ()
    if canonical(classes[0]) == canonical(classes[1]):
        return ()  # which the reader reports
    for output in [*evidence.tables, *evidence.outputs]:
        named = [canonical(name) in output.names for name in classes]
        if sum(named) == 1:
            return classes if named[1] else classes[::-1]
        if len(output.fractional) == 1 and any(output is table for table in evidence.tables):
            ids = output.sheet.text(output.id)
            by_position = evidence.in_order and not any(ids) and len(ids) == len(cells)
            at = np.arange(len(ids)) if by_position else locate(ids, labels.sheet.text(labels.id))
            is_last = np.array(cells)[at[at >= 0]] == classes[1]
            values = np.nan_to_num(output.sheet.parse(output.fractional)[at >= 0, 0])
            if is_last.any() and not is_last.all():
                rises = values[is_last].mean() >= values[~is_last].mean()
                return classes if rises else classes[::-1]
    negative = [bool(NEGATIVE.fullmatch(name)) for name in classes]
    return classes[::-1] if negative == [False, True] else classes
