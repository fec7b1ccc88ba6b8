"""One class per image."""

from collections.abc import Sequence

from ensemble.decisions import rules
from ensemble.decisions.fitted import Rule, TopClass
from ensemble.submissions.checks import name_problems
from ensemble.tasks.tables.multilabel import PROBABILITY_METRICS
from ensemble.tasks.tables.task import TableTask
from oof.arrays import Array
from oof.data.names import pick
from oof.data.sheet import Sheet
from oof.metrics import Counted, FBeta, Metric
from oof.metrics.counts import all_right
from oof.metrics.distances import QuadraticKappa
from oof.targets import TARGETS, Truth


class MulticlassTask(TableTask):
    target = TARGETS["multiclass"]
    default_metric = "accuracy"
    plain = TopClass()
    metrics = PROBABILITY_METRICS | {
        "macro_f1": Counted(FBeta(1), "label", skip_absent=True),
        "micro_f1": Counted(FBeta(1), "all"),
        "accuracy": Counted(all_right, "row"),
        "qwk": QuadraticKappa(one_hot=True),
    }

    def rules(self, metric: Metric, auto: bool) -> dict[str, Rule]:
        likeliest = {"top_class": rules.fixed(self.plain)} if metric.decided else {}
        graded = {"grades": rules.matched_grades} if isinstance(metric, QuadraticKappa) else {}
        return (likeliest | graded) or super().rules(metric, auto)

    def cells(self, decided: Array, truth: Truth, separator: str) -> Sequence[object]:
        return pick(truth.labels, decided.argmax(axis=1))

    def cell_problems(self, cells: Sheet, truth: Truth | None) -> list[str]:
        if len(cells.columns) > 1:
            return super().cell_problems(cells, truth)
        known = set(truth.labels if truth else cells.text(cells.columns[0])) - {""}
        return name_problems(cells, known, lambda cell: [cell], "classes")
