"""The sample submission, which sets the header, the ids and their order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from ensemble.submissions.checks import id_problems, layout_problems
from oof.data.files import read_sheet
from oof.data.sheet import UNNAMED, Sheet
from oof.errors import OutfoldError
from oof.targets.labels import guess_id


@dataclass(frozen=True)
class Sample:
    header: Sequence[str]
    id: str
    ids: list[str]
    sheet: Sheet | None = None

    @classmethod
    def read(cls, path: Path, id_column: str | None = None) -> "Sample":
        sheet = read_sheet(path, id_column)
        id_column = sheet.lookup(id_column or "") or guess_id(sheet)
        header = [c for c in sheet.columns if c == id_column or not c.startswith(UNNAMED)]
        if len(header) < 2:
            raise OutfoldError(f"{path}: a sample has an id column and at least one more")
        return cls(header, id_column, sheet.ids(id_column), sheet)

    @property
    def columns(self) -> list[str]:
        return [column for column in self.header if column != self.id]

    def id_in(self, submission: Sheet) -> str:
        return submission.lookup(self.id) or guess_id(submission)

    def problems(self, submission: Sheet, cell_problems: Callable[[Sheet], list[str]]) -> list[str]:
        id_column = self.id_in(submission)
        separator = self.sheet.dialect.separator if self.sheet and self.sheet.dialect else ","
        problems = layout_problems(submission, self.header, separator)
        problems += id_problems(submission.text(id_column), self.ids)
        cells = without(submission, id_column)
        return problems + (cell_problems(cells) if cells.columns else [])


def without(sheet: Sheet, id_column: str) -> Sheet:
    kept = [c for c in sheet.frame if c.name != id_column and not c.name.startswith(UNNAMED)]
    return replace(sheet, frame=pl.DataFrame(kept))
