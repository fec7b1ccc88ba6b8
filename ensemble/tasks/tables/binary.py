"""Yes or no per image."""

from collections.abc import Sequence

from ensemble.decisions.fitted import Rule
from ensemble.submissions.checks import name_problems, number_problems
from ensemble.submissions.sample import Sample
from ensemble.tasks.tables.multilabel import MultilabelTask
from ensemble.tasks.tables.task import PROBABILITY_METRICS
from oof.arrays import Array
from oof.data.names import pick
from oof.data.sheet import Sheet
from oof.metrics import Counted, FBeta, Metric
from oof.metrics.counts import (
    SKLEARN_FORMULAS,
    BothClasses,
    kappa,
    matthews,
    mean_recall,
    share_right,
)
from oof.metrics.losses import BalancedLogLoss
from oof.metrics.names import Catalogue
from oof.metrics.ranking import Auc
from oof.targets import TARGETS, Truth


class BinaryTask(MultilabelTask):
    target = TARGETS["binary"]
    default_metric = "auc"
    metrics = Catalogue(
        {
            **PROBABILITY_METRICS,
            "balanced_logloss": BalancedLogLoss(),
            "f2": Counted(FBeta(2), "all"),
            "f1": Counted(FBeta(1), "all"),
            "macro_f1": Counted(BothClasses(FBeta(1)), "all"),
            "micro_f1": Counted(share_right, "all"),
            "accuracy": Counted(share_right, "all"),
            "balanced_accuracy": Counted(mean_recall, "all"),
            "mcc": Counted(matthews, "all"),
            "qwk": Counted(kappa, "all"),
        },
        {"fbeta:B": lambda beta: Counted(FBeta(beta), "all"), "pauc:T": Auc},
        [
            Counted(each, "all")
            for formula in SKLEARN_FORMULAS
            for each in (formula, BothClasses(formula), BothClasses(formula, by_support=True))
        ],
    )

    def rules(self, metric: Metric, auto: bool) -> dict[str, Rule]:
        known = super().rules(metric, auto)
        return {"global": known["global"]} if auto and metric.decided else known

    def cells(self, decided: Array, truth: Truth, separator: str) -> Sequence[str]:
        return pick(truth.classes, decided[:, 0].astype(int))

    def name_problems(self, cells: Sheet, truth: Truth | None, sample: Sample) -> list[str]:
        if truth:
            known = {*truth.classes, *(sample.examples if sample.holds_words else ())}
            named = name_problems(cells, known, lambda cell: [cell], "classes")
            if not (named and cells.is_numeric(cells.columns[0])):
                return named
        return number_problems(cells, probabilities=True)
