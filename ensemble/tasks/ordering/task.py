"""Sets of photos of one place, to be put in time order."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import ClassVar

from ensemble.pipeline.task import Task
from ensemble.submissions.checks import text_problems
from ensemble.submissions.options import ScoreOptions
from ensemble.submissions.sample import Sample
from oof.data.ordering_sets import find_sets
from oof.data.sheet import Sheet
from oof.errors import OutfoldError
from oof.metrics.ordering import SET_SPEARMAN
from oof.targets import Truth
from oof.targets.labels import Labels
from oof.targets.ordering import OrderingTarget, is_order, usual_size


class OrderingTask(Task):
    target = OrderingTarget()
    default_metric = "spearman"
    job = "ensemble.tasks.ordering.job:OrderingJob"
    export = "ensemble.tasks.ordering.export:OrderingExport"
    findings = "ensemble.tasks.ordering.findings"
    starting_models: ClassVar = {
        "patches": {"pairs": "xgboost"},
        "context": {"pairs": "xgboost", "context": True},
        "mlp": {"pairs": "mlp"},
    }

    def metric_names(self) -> Collection[str]:
        return ("spearman",)

    def score(self, cells: Sheet, labels: Labels, truth: Truth, options: ScoreOptions) -> float:
        self.check_metric(options.metric)
        true, given = truth.y, self.target.read([], cells, cells.columns).y
        if given.shape != true.shape:
            raise OutfoldError(
                f"{cells.path}: each set has {given.shape[1]} days, and {true.shape[1]} in "
                f"{labels.sheet.path}; give a day for each image"
            )
        return SET_SPEARMAN(true, given, options.weighted(truth, labels.sheet).cell_weights)

    def cell_problems(self, cells: Sheet, truth: Truth | None, sample: Sample) -> list[str]:
        size = len(truth.labels) if truth else usual_size(cells.text(cells.columns[0]))
        kind = f"are not the days 1 to {size}, each once"
        return text_problems(cells, lambda text: not is_order(text, size), kind)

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
