"""The sample submission, which sets the header, the ids and their order."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from ensemble.submissions.checks import id_problems, layout_problems
from ensemble.submissions.long_form import LongForm
from oof.arrays import Array
from oof.data.files import read_sheet
from oof.data.sheet import MISSING, UNNAMED, Sheet
from oof.errors import OutfoldError, some
from oof.targets.labels import guess_id

log = logging.getLogger("outfold")


@dataclass(frozen=True)
class Sample:
    header: Sequence[str]
    id: str
    ids: list[str]  # one for each row, so perhaps with repeats; in long form, each image once
    sheet: Sheet | None = None
    long: LongForm | None = None

    @classmethod
    def read(cls, path: Path, id_column: str | None = None) -> "Sample":
        sample = cls.of(read_sheet(path, id_column), id_column)
        if len(set(sample.ids)) < len(sample.ids):
            repeated = some(id_ for id_, count in Counter(sample.ids).items() if count > 1)
            log.warning(f"{path} has several rows for {repeated}, so a submission has too")
        return sample

    @classmethod
    def of(cls, sheet: Sheet, id_column: str | None = None) -> "Sample":
        id_column = sheet.lookup(id_column or "") or guess_id(sheet)
        header = [c for c in sheet.columns if c == id_column or not c.startswith(UNNAMED)]
        if len(header) < 2:
            raise OutfoldError(f"{sheet.path}: a submission has an id column and at least one more")
        return cls(header, id_column, sheet.filled(id_column), sheet)

    @property
    def source(self) -> object:
        return self.sheet.path if self.sheet else "the sample submission"

    @property
    def columns(self) -> list[str]:
        return [column for column in self.header if column != self.id]

    @property
    def rows(self) -> list[str]:
        """The id column, as a submission must have it."""
        return self.sheet.text(self.id) if self.sheet and self.long else self.ids

    @cached_property
    def examples(self) -> list[str]:
        """The distinct cells of the first column after the id."""
        return list(dict.fromkeys(self.sheet.text(self.columns[0]))) if self.sheet else []

    @property
    def holds_words(self) -> bool:
        filled = sum(cell.lower() not in MISSING for cell in self.examples)
        return 2 * int(np.isfinite(self._numbers).sum()) < filled

    @property
    def holds_fractions(self) -> bool:
        return not self.holds_words and bool((np.nan_to_num(self._numbers) % 1).any())

    @cached_property
    def _numbers(self) -> Array:
        cells = pl.DataFrame({"cell": self.examples}, {"cell": pl.String})
        return Sheet.of("", cells).parse(["cell"])

    def id_in(self, submission: Sheet) -> str:
        return submission.lookup(self.id) or guess_id(submission)

    def problems(self, submission: Sheet, cell_problems: Callable[..., list[str]]) -> list[str]:
        """`cell_problems` is a task's, and is given the cells and this sample."""
        id_column = self.id_in(submission)
        separator = self.sheet.dialect.separator if self.sheet and self.sheet.dialect else ","
        problems = layout_problems(submission, self.header, separator)
        if submission.numbered and self.sheet and not self.sheet.numbered:
            problems.append("there is no header; put the sample's on the first line")
        problems += id_problems(submission.text(id_column), self.rows)
        cells = without(submission, id_column)
        return problems + (cell_problems(cells, sample=self) if cells.columns else [])


def without(sheet: Sheet, id_column: str) -> Sheet:
    kept = [c for c in sheet.frame if c.name != id_column and not c.name.startswith(UNNAMED)]
    return replace(sheet, frame=pl.DataFrame(kept))
