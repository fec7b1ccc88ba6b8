"""The labels file, or a folder per class."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from oof.data.arrays import ID_NAME
from oof.data.files import read_sheet
from oof.data.fold_column import fold_column
from oof.data.images import list_images
from oof.data.masks import mask_sheet
from oof.data.ordering_sets import sets_sheet
from oof.data.sheet import UNNAMED, Sheet
from oof.errors import OutfoldError, some
from oof.spelling import canonical
from oof.targets import TARGETS, Binary, Target, Truth
from oof.targets.cells import read_cells

TARGET_NAME = re.compile(r"tags?|labels?|targets?|class(es)?|category|y", re.IGNORECASE)
PREDICTED = re.compile(r"(pred(iction)?|prob(a|ability)?|logit|oof)s?([\W_]|$)", re.IGNORECASE)
TRUTH_AFFIX = re.compile(r"^(true|truth|gt)[ _]|[ _](true|truth|gt)$", re.IGNORECASE)


@dataclass(frozen=True)
class Labels:
    sheet: Sheet
    id: str
    columns: tuple[str, ...]
    separator: str | None = None  # between the tags in a cell
    unknown: tuple[str, ...] = ()  # cells that are no answer
    votes: str | int | None = None  # the number of voters, or its column

    @classmethod
    def open(
        cls, path: Path, id_column: str | None, columns: Sequence[str], other: Sequence[object] = ()
    ) -> "Labels":
        if path.is_dir():
            sheet = _folder_sheet(path)
            return cls(sheet, sheet.columns[0], (sheet.columns[1],))
        sheet = read_sheet(path, id_column or next(iter(columns), None))
        return cls.of(sheet, id_column, columns, other)

    @classmethod
    def of(
        cls,
        sheet: Sheet,
        id_column: str | None,
        columns: Sequence[str],
        other: Sequence[object] = (),
    ) -> "Labels":
        """Columns that are not given are guessed, leaving aside those in `other`."""
        id_column = sheet.find(id_column) if id_column else guess_id(sheet)
        # Labels keep the spelling that they were asked for in.
        columns = list(filter(sheet.find, columns)) or guess_targets(sheet, [id_column, *other])
        return cls(sheet, id_column, tuple(columns))

    def is_target(self, name: str) -> bool:
        return self.sheet.lookup(name) in [self.sheet.find(c) for c in self.columns]

    def truth(
        self, target: Target, separator: str | None = None, names: Sequence[str] = ()
    ) -> Truth:
        """`names` lists the labels, where their order or spelling has to be settled."""
        ids, separator = self.sheet.ids(self.id), separator or self.separator
        if isinstance(target, Binary) and len(self.columns) == 1 and self._is_one_of(names):
            classes = self.truth(TARGETS["multiclass"], names=names)  # perhaps only one occurs
            known = None if classes.known is None else classes.known[:, 1:]
            labels = (TRUTH_AFFIX.sub("", self.columns[0]) or self.columns[0],)
            return Truth(ids, labels, classes.y[:, 1:], target, tuple(names), known=known)
        truth = read_cells(
            ids, self.sheet, self.columns, target, separator, self.unknown, self.votes
        )
        if truth.labels == self.columns and all(map(TRUTH_AFFIX.search, truth.labels)):
            truth = replace(truth, labels=tuple(TRUTH_AFFIX.sub("", c) for c in truth.labels))
        if names:
            return self._renamed(truth, names)
        spelt: dict[str, str] = {}
        for label in truth.labels:
            if len(label) > 1 and spelt.setdefault(canonical(label), label) != label:
                raise OutfoldError(
                    f"{self.sheet.path}: {spelt[canonical(label)]!r} and {label!r} differ only in "
                    "case or form; spell them alike, or list the labels under [data] classes"
                )
        return truth

    def _is_one_of(self, pair: Sequence[str]) -> bool:
        if len(pair) != 2 or self.votes:
            return False
        cells = set(map(canonical, set(self.sheet.text(self.columns[0]))))
        return cells <= set(map(canonical, (*pair, *self.unknown)))

    def _renamed(self, truth: Truth, names: Sequence[str]) -> Truth:
        position = {canonical(name): at for at, name in enumerate(names)}
        position |= {name: at for at, name in enumerate(names)}
        found = truth.classes or truth.labels
        moves = [position.get(label, position.get(canonical(label))) for label in found]
        if None in moves:
            unlisted = some(label for label, at in zip(found, moves, strict=True) if at is None)
            raise OutfoldError(f"{self.sheet.path}: {unlisted} not in [data] classes; add them")
        if truth.classes:
            if len(names) != 2:
                raise OutfoldError(f"[data] classes: list no and then yes, not {some(names)}")
            y = truth.y if moves[1] else (1 - truth.y) * (1 if truth.known is None else truth.known)
            return replace(truth, y=y, classes=tuple(names))
        y = np.zeros((len(truth.y), len(names)), np.float32)
        for column, at in zip(truth.y.T, moves, strict=True):
            y[:, at] = np.where(column, column, y[:, at])
        known = truth.known
        if known is not None:  # a label that no column holds is a no wherever the row is known
            known = np.repeat(known.any(axis=1, keepdims=True), len(names), axis=1)
            known[:, np.array(moves)] = truth.known
        return replace(truth, labels=tuple(names), y=y, known=known)


def guess_id(sheet: Sheet) -> str:
    """The first column that is named like an id or holds distinct text, or else the first."""
    named = [column for column in sheet.columns if not column.startswith(UNNAMED)]
    likely = [column for column in named if ID_NAME.search(column)]

    def distinct(column: str) -> bool:
        return sheet.cells(column).n_unique() == len(sheet)

    def is_text(column: str) -> bool:
        return not sheet.is_numeric(column) and " " not in sheet.head(1).text(column)[0]

    first = [column for column in likely if column == named[0]]  # its repeats are then reported
    text = filter(distinct, filter(is_text, sheet.columns))
    rest = named if len(named) > 1 else sheet.columns
    return next(chain(filter(distinct, likely), first, text, rest))


def guess_targets(sheet: Sheet, other: Sequence[object]) -> list[str]:
    skipped = {str(name).casefold() for name in (*other, fold_column(sheet))}
    rest = [c for c in sheet.columns if c.casefold() not in skipped and not c.startswith(UNNAMED)]
    if len(rest) == 1:
        return rest
    rest = [column for column in rest if not PREDICTED.match(column)]
    marked = [column for column in rest if TRUTH_AFFIX.search(column)]
    named = [column for column in rest if TARGET_NAME.fullmatch(column)]
    flags = [column for column in rest if is_flag(sheet, column)]
    for choice in (marked, named if len(named) == 1 else [], flags, rest if len(rest) == 1 else []):
        if choice:
            return choice
    raise OutfoldError(
        f"{sheet.path}: cannot tell the target among {some(sheet.columns, 8)}; "
        "name it with --target, or [data] target in a recipe"
    )


def is_flag(sheet: Sheet, column: str, or_unknown: bool = False) -> bool:
    """Mostly 0 or 1, so that a stray cell is reported and does not hide its column.
    `or_unknown` also admits blanks and -1."""
    values = sheet.parse([column])[:, 0]
    fits = np.isin(values, (0, 1))
    if or_unknown and fits.any() and not fits.all():
        fits |= (values == -1) | (np.array(sheet.text(column)) == "")
    return bool((~fits).sum() <= max(len(sheet) // 20, len(sheet) > 4))


def _folder_sheet(folder: Path) -> Sheet:
    files = {id_: path.relative_to(folder).parts for id_, path in list_images([folder]).items()}
    if loose := [parts[0] for parts in files.values() if len(parts) == 1]:
        if sheet := sets_sheet(folder) or mask_sheet(folder):
            return sheet
        raise OutfoldError(f"{folder}: {some(loose)} in no class folder; move each into one")
    return Sheet.of(
        folder, pl.DataFrame({"id": list(files), "label": [p[0] for p in files.values()]})
    )
