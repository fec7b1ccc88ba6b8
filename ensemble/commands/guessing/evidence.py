"""What the metric and the user's other files say about the labels."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ensemble.tasks import TASKS
from oof.data.fold_column import fold_column
from oof.data.sheet import UNNAMED, Sheet
from oof.spelling import canonical
from oof.targets.labels import guess_id
from oof.targets.multiclass import ROUNDING

_PREDICTION = r"(pred(iction)?|prob(a|ability)?|logit|oof|score|class|p)s?"
PREDICTION_AFFIX = re.compile(rf"^{_PREDICTION}[\W_]+|[\W_]+{_PREDICTION}$")


@dataclass(frozen=True)
class PredictionFile:
    """A file with a prediction in each row: a sample, a submission or an OOF table."""

    sheet: Sheet
    id: str
    columns: list[str]  # other than the id and the fold

    @classmethod
    def of(cls, sheet: Sheet, id_column: str | None) -> "PredictionFile":
        id_column = sheet.lookup(id_column or "") or guess_id(sheet)
        skipped = (id_column, fold_column(sheet))
        rest = [c for c in sheet.columns if c not in skipped and not c.startswith(UNNAMED)]
        return cls(sheet, id_column, rest)

    @cached_property
    def names(self) -> set[str]:
        """The labels that the columns may be named after: pred_cat gives cat."""
        names = set(map(canonical, self.columns))
        return names | {PREDICTION_AFFIX.sub("", name) for name in names}

    def names_all(self, labels: Collection[str]) -> bool:
        return len(labels) > 1 and set(map(canonical, labels)) <= self.names

    @cached_property
    def fractional(self) -> list[str]:
        """The columns that hold numbers which are not whole."""
        values = self.sheet.first_numbers(self.columns)
        found = (np.isfinite(values) & (values != np.round(values))).any(axis=0)
        return [column for column, has in zip(self.columns, found, strict=True) if has]

    @property
    def holds_shares(self) -> bool:
        """Whether each row's columns add up to 1."""
        totals = self.sheet.head().parse(self.columns).sum(axis=1)
        return len(self.fractional) > 1 and bool((np.abs(totals - 1) <= ROUNDING).all())

    @cached_property
    def cells(self) -> set[str]:
        """The distinct cells of a file with one column, and none of any other."""
        return set(self.sheet.text(self.columns[0])) if len(self.columns) == 1 else set()


@dataclass(frozen=True)
class Evidence:
    metric: str | None = None
    sample: PredictionFile | None = None
    submission: PredictionFile | None = None
    tables: Sequence[PredictionFile] = ()
    test_rows: Sheet | None = None  # the test ids with their metadata, and so without the target
    in_order: bool = False  # whether tables without ids follow the labels file

    @property
    def answer(self) -> PredictionFile | None:
        """The file that shows the form of a submission."""
        return self.submission or self.sample

    @property
    def outputs(self) -> list[PredictionFile]:
        return [*filter(None, [self.submission, self.sample]), *self.tables]

    @cached_property
    def tasks(self) -> set[str]:
        """Those that the metric suits. One that is not built in suits them all."""
        suited = {name for name, task in TASKS.items() if task.has_metric(self.metric or "")}
        return suited or set(TASKS)
