"""One class per image."""

from collections.abc import Sequence

from ensemble.decisions import grades, offsets, rules
from ensemble.decisions.fitted import Rule, TopClass, TopK
from ensemble.submissions.checks import name_problems
from ensemble.tasks.tables.task import PROBABILITY_METRICS, TableTask
from oof.arrays import Array
from oof.data.names import pick
from oof.data.sheet import Sheet
from oof.metrics import Metric
from oof.metrics.classes import Accuracy, BalancedAccuracy, MacroF1, MapAtK, Matthews
from oof.metrics.custom import Custom
from oof.metrics.distances import QuadraticKappa
from oof.metrics.losses import BalancedLogLoss
from oof.metrics.names import Catalogue
from oof.metrics.ranking import Auc
from oof.targets import TARGETS, Truth


class MulticlassTask(TableTask):
    target = TARGETS["multiclass"]
    default_metric = "accuracy"
    plain = TopClass()
    metrics = Catalogue(
        {
            # With one class a row, every F-score of a row, or of all rows together, is accuracy.
            **dict.fromkeys(("accuracy", "micro_f1", "f1", "f2"), Accuracy()),
            "balanced_accuracy": BalancedAccuracy(),
            "macro_f1": MacroF1(),
            "mcc": Matthews(),
            "qwk": QuadraticKappa(),
            **PROBABILITY_METRICS,
            "balanced_logloss": BalancedLogLoss(),
        },
        {"map:K": lambda k: MapAtK(int(k)), "pauc:T": Auc, "fbeta:B": lambda beta: Accuracy()},
    )

    def rules(self, metric: Metric, auto: bool) -> dict[str, Rule]:
        if not metric.decided:
            return super().rules(metric, auto)
        if isinstance(metric, MapAtK):
            return {"top_k": rules.fixed(TopK(k=metric.k))}
        known = {
            "top_class": rules.fixed(self.plain),
            "class_shares": offsets.class_shares(metric),
            "calibrated": offsets.calibrated(metric),
            "offsets": offsets.searched_offsets(metric),
            "grades": grades.matched_grades(metric),
            "searched_cuts": grades.searched_cuts(metric),
        }
        return {name: known[name] for name in _likely_rules(metric)} if auto else known

    def cells(self, decided: Array, truth: Truth, separator: str) -> Sequence[object]:
        return pick(truth.labels, decided.argmax(axis=1))

    def cell_problems(self, cells: Sheet, truth: Truth | None) -> list[str]:
        if len(cells.columns) > 1:
            return super().cell_problems(cells, truth)
        known = set(truth.labels if truth else cells.text(cells.columns[0])) - {""}
        return name_problems(cells, known, lambda cell: [cell], "classes")


def _likely_rules(metric: Metric) -> Sequence[str]:
    """Those that compete under `auto`. The first stands unless another is clearly better."""
    if isinstance(metric, Accuracy):
        return ("top_class", "calibrated") if metric.label_weights else ("top_class",)
    if isinstance(metric, QuadraticKappa):
        return ("top_class", "grades", "searched_cuts")
    if metric.balanced:
        return ("class_shares", "top_class", "calibrated", "offsets")
    return ("top_class", "class_shares", "offsets", *["grades"] * isinstance(metric, Custom))
