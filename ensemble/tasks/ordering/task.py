"""Sets of photos of one place, to be put in time order."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import ClassVar

from ensemble.pipeline.task import Task
from oof.data.ordering_sets import find_sets
from oof.data.sheet import Sheet
from oof.errors import OutfoldError
from oof.metrics.ordering import SET_SPEARMAN
from oof.targets import Truth
from oof.targets.ordering import Ordering, is_order, usual_size


class OrderingTask(Task):
    target = Ordering()
    default_metric = "spearman"
    job = "ensemble.tasks.ordering.job:OrderingJob"
    export = "ensemble.tasks.ordering.export:OrderingExport"
    findings = "ensemble.tasks.ordering.findings:findings"
    starting_models: ClassVar = {
        "patches": {"pairs": "xgboost"},
        "context": {"pairs": "xgboost", "context": True},
        "mlp": {"pairs": "mlp"},
    }

    def metric_names(self) -> Collection[str]:
        return ("spearman",)

    def score(self, submission: Sheet, truth: Sheet, columns: Sequence[str], metric: str) -> float:
        self.check_metric(metric)
        true = self.target.read([], truth, columns).y
        given = self.target.read([], submission, submission.columns).y
        if given.shape != true.shape:
            raise OutfoldError(
                f"{submission.path}: each set has {given.shape[1]} days, and {true.shape[1]} in "
                f"{truth.path}; give a day for each image"
            )
        return SET_SPEARMAN(true, given)

    def cell_problems(self, cells: Sheet, truth: Truth | None) -> list[str]:
        texts = cells.text(cells.columns[0])
        size = len(truth.labels) if truth else usual_size(texts)
        bad = [row for row, text in enumerate(texts) if not is_order(text, size)]
        if not bad:
            return []
        first = f"first {texts[bad[0]]!r} on {cells.unit} {cells.lines[bad[0]]}"
        return [f"cells that are not the days 1 to {size}, each once ({len(bad):,}), {first}"]

    def example_truth(self, sample: Sheet, columns: Sequence[str]) -> Truth | None:
        return self.target.read([], sample, columns) if self.recognises(sample, columns) else None

    def recognises(self, sheet: Sheet, columns: Sequence[str]) -> bool:
        """Most cells are enough, so that a bad one is reported and does not hide its column."""
        if len(columns) != 1:
            return False
        cells = sheet.head().text(columns[0])
        size = usual_size(cells)
        return size > 2 and 2 * sum(is_order(cell, size) for cell in cells) > len(cells)

    def images_of(self, ids: Sequence[str], folders: Sequence[Path]) -> list[list[Path]]:
        return find_sets(ids, folders)
