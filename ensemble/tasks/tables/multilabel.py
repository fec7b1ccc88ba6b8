"""Any number of tags per image."""

from collections.abc import Sequence
from functools import partial
from itertools import compress

import numpy as np

from ensemble.decisions import rules
from ensemble.decisions.fitted import ExpectedF, Rule, Thresholds, TopK
from ensemble.decisions.search import LEAST_ROWS
from ensemble.submissions.checks import junk_problems, name_problems
from ensemble.submissions.sample import Sample
from ensemble.tasks.tables.task import PROBABILITY_METRICS, TableTask
from oof.arrays import Array
from oof.data.names import pick
from oof.data.sheet import Sheet
from oof.metrics import Counted, FBeta, Metric
from oof.metrics.classes import MapAtK
from oof.metrics.counts import SKLEARN_FORMULAS, all_right, matthews, mean_recall
from oof.metrics.names import Catalogue
from oof.metrics.ranking import Auc
from oof.targets import TARGETS, Truth
from oof.targets.multilabel import likely_separator, split_tags


class MultilabelTask(TableTask):
    target = TARGETS["multilabel"]
    default_metric = "f2"
    plain = Thresholds(cuts=[0.5])
    metrics = Catalogue(
        {
            "f2": Counted(FBeta(2), "row"),
            "f1": Counted(FBeta(1), "row"),
            "macro_f1": Counted(FBeta(1), "label"),
            "micro_f1": Counted(FBeta(1), "all"),
            "accuracy": Counted(all_right, "row"),
            "balanced_accuracy": Counted(mean_recall, "label"),
            "mcc": Counted(matthews, "label"),
            **PROBABILITY_METRICS,
        },
        {
            "fbeta:B": lambda beta: Counted(FBeta(beta), "row"),
            "pauc:T": Auc,
            "map:K": lambda k: MapAtK(int(k)),
        },
        [
            *(Counted(each, by) for each in SKLEARN_FORMULAS for by in ("row", "label", "all")),
            *(Counted(each, "label", by_support=True) for each in SKLEARN_FORMULAS),
        ],
    )

    def rules(self, metric: Metric, auto: bool) -> dict[str, Rule]:
        if not metric.decided:
            return super().rules(metric, auto)
        if isinstance(metric, MapAtK):
            return {"top_k": rules.fixed(TopK(k=metric.k))}
        known = {"global": rules.global_threshold(metric)}
        if isinstance(metric, Counted) and metric.by == "row" and isinstance(metric.formula, FBeta):
            known["expected_f"] = rules.fixed(ExpectedF(beta=metric.formula.beta))
        return known | {"per_class": rules.per_class(metric, LEAST_ROWS if auto else 1)}

    def fixed_threshold(self, threshold: float) -> Rule:
        return rules.fixed(Thresholds(cuts=[threshold]))

    def cells(self, decided: Array, truth: Truth, separator: str) -> Sequence[str]:
        packed = np.ascontiguousarray(np.packbits(decided, axis=1))
        rows = packed.view(f"V{packed.shape[1]}")[:, 0]
        _, first, which = np.unique(rows, return_index=True, return_inverse=True)
        return pick([separator.join(compress(truth.labels, on)) for on in decided[first]], which)

    def name_problems(self, cells: Sheet, truth: Truth | None, sample: Sample) -> list[str]:
        if truth is None:
            return junk_problems(cells, sample.examples)
        texts = set(cells.text(cells.columns[0]))
        known = {*truth.labels, *(word for cell in sample.examples for word in cell.split())}
        marks = [None, likely_separator(texts), *(m for m in "|;," if any(m in t for t in texts))]
        found = (
            name_problems(cells, known, partial(split_tags, separator=mark), "tags")
            for mark in marks
        )
        return min(found, key=len)
