"""One class per image."""

from collections.abc import Sequence
from functools import partial

from ensemble.decisions import grades, offsets, rules
from ensemble.decisions.fitted import Rule, TopClass, TopK
from ensemble.submissions.checks import junk_problems, name_problems, text_problems
from ensemble.submissions.sample import Sample
from ensemble.tasks.tables.formats import Form
from ensemble.tasks.tables.task import PROBABILITY_METRICS, TableTask
from oof.data.sheet import Sheet
from oof.metrics import Metric
from oof.metrics.classes import Accuracy, BalancedAccuracy, ClassMean, MapAtK, Matthews
from oof.metrics.counts import SKLEARN_FORMULAS, FBeta
from oof.metrics.custom import Custom
from oof.metrics.distances import QuadraticKappa
from oof.metrics.losses import BalancedLogLoss
from oof.metrics.names import Catalogue
from oof.metrics.ranking import Auc
from oof.targets import TARGETS, Truth
from oof.targets.multilabel import likely_separator, split_tags


class MulticlassTask(TableTask):
    target = TARGETS["multiclass"]
    default_metric = "accuracy"
    plain = TopClass()
    metrics = Catalogue(
        {
            # With one class a row, every F-score of a row, or of all rows together, is accuracy.
            **dict.fromkeys(("accuracy", "micro_f1", "f1", "f2"), Accuracy()),
            "balanced_accuracy": BalancedAccuracy(),
            "macro_f1": ClassMean(FBeta(1)),
            "mcc": Matthews(),
            "qwk": QuadraticKappa(),
            **PROBABILITY_METRICS,
            "balanced_logloss": BalancedLogLoss(),
        },
        {"map:K": lambda k: MapAtK(int(k)), "pauc:T": Auc, "fbeta:B": lambda beta: Accuracy()},
        [ClassMean(formula, each) for formula in SKLEARN_FORMULAS for each in (False, True)],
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

    def name_problems(self, cells: Sheet, truth: Truth | None, sample: Sample) -> list[str]:
        if truth is None:
            empty = text_problems(cells, lambda cell: not cell, "are empty")
            return empty + junk_problems(cells, sample.examples)
        known = {*truth.labels, *sample.examples} - {""}
        as_classes = name_problems(cells, known, lambda cell: [cell], "classes")
        texts = set(cells.text(cells.columns[0]))
        split = partial(split_tags, separator=likely_separator(texts - known))
        lengths = {len(split(text)) for text in texts}
        most = Form.of(sample, truth).listed if len(sample.columns) == 1 else 0
        # Ranked lists, if the sample has them or every row does.
        if not as_classes or not (most or (len(lengths) == 1 and min(lengths) > 1)):
            return as_classes
        known |= {word for cell in sample.examples for word in split(cell)}
        problems = name_problems(cells, known, lambda cell: split(cell) or [""], "classes")
        if problems and not most:
            return as_classes
        too_long = f"list more than the sample's {most} classes"
        return problems + text_problems(cells, lambda cell: 0 < most < len(split(cell)), too_long)


def _likely_rules(metric: Metric) -> Sequence[str]:
    """Those that compete under `auto`. The first stands unless another is clearly better."""
    if isinstance(metric, Accuracy):
        return ("top_class", "calibrated") if metric.label_weights else ("top_class",)
    if isinstance(metric, QuadraticKappa):
        return ("top_class", "grades", "searched_cuts")
    if metric.balanced:
        return ("class_shares", "top_class", "calibrated", "offsets")
    return ("top_class", "class_shares", "offsets", *["grades"] * isinstance(metric, Custom))
