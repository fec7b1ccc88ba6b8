"""What the tasks with a row of numbers per image have in common."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from ensemble.decisions import offsets, rules
from ensemble.decisions.fitted import Decision, Rule
from ensemble.decisions.goal import Goal
from ensemble.pipeline.task import Task
from ensemble.submissions.checks import junk_problems, name_problems, number_problems
from ensemble.submissions.options import ScoreOptions
from ensemble.submissions.sample import Sample
from ensemble.tasks.tables.formats import Form
from ensemble.tasks.tables.scoring import Submitted
from oof.arrays import Array
from oof.data.names import pick
from oof.data.sheet import Sheet
from oof.errors import OutfoldError
from oof.metrics import Metric
from oof.metrics.custom import Custom
from oof.metrics.distances import RootMean
from oof.metrics.losses import AbsoluteError, KlDivergence, LogLoss, SquaredError
from oof.metrics.names import Catalogue, printed_name
from oof.metrics.ranking import Auc, AveragePrecision
from oof.metrics.subset import Subset
from oof.targets import Truth
from oof.targets.labels import Labels

PROBABILITY_METRICS: dict[str, Metric] = {
    "logloss": LogLoss(),
    "kl": KlDivergence(),
    "brier": SquaredError(),
    "auc": Auc(),
    "average_precision": AveragePrecision(),
    "rmse": RootMean(),
    "mae": AbsoluteError(),
}


class TableTask(Task):
    job = "ensemble.tasks.tables.job:TableJob"
    export = "ensemble.tasks.tables.export:TableExport"
    findings = "ensemble.tasks.tables.findings"
    starting_models: ClassVar = {"resnet": {"network": "resnet18", "size": 128, "tta": "hflip"}}
    metrics: ClassVar[Catalogue]
    plain: ClassVar[Decision]  # used where a submission needs a decision and the metric does not

    def rules(self, metric: Metric, auto: bool) -> dict[str, Rule]:
        """The ways to decide for this metric, from the simplest up. These are for probabilities,
        and the rule with no name leaves them as they are."""
        plain, fitted = {"": rules.fixed(self.plain)}, {"calibrated": offsets.calibrated(metric)}
        if metric.balanced:
            return {"class_shares": offsets.class_shares(metric)} | plain | fitted
        if isinstance(metric, Custom | AbsoluteError) and not metric.rank_based:
            return plain | {"offsets": offsets.searched_probabilities(metric)}
        weighs_classes = metric.one_hot and metric.label_weights and not metric.rank_based
        return plain | fitted if weighs_classes else plain

    def fixed_threshold(self, threshold: float) -> Rule:
        raise OutfoldError(f"[decide] rule: the {self.name} task has no threshold; remove the key")

    def cells(self, decided: Array, truth: Truth, separator: str) -> Sequence[str]:
        """Decisions as the cells of a single column: by default, the class of each row."""
        return pick(truth.labels, decided.argmax(axis=1))

    def metric_names(self) -> Collection[str]:
        return list(self.metrics)

    def has_metric(self, name: str) -> bool:
        return self.metrics.has(name)

    def check_metric(self, name: str) -> None:
        self.metrics.check(name, self.name)

    def goal(self, metric: Any, truth: Truth, submitted: list[int] | None = None) -> Goal:
        """`metric` is a name, a scikit-learn scorer, or a `function(y_true, y_pred)`. Only the
        `submitted` labels are scored, where their positions are given."""
        if submitted:
            task = self._task_of(len(submitted))
            goal = task.goal(metric, _columns_of(replace(truth, target=task.target), submitted))
            return replace(goal, target=self.target, metric=Subset.of(goal.metric, submitted))
        if isinstance(metric, str):
            self.check_metric(metric)
        built = self.metrics.metric(metric, truth)
        return Goal(self.target, self, printed_name(metric), built, truth.transform)

    def _task_of(self, labels: int) -> "TableTask":
        """The task that some of the labels make on their own."""
        from ensemble.tasks.tables import TABLE_TASKS

        if not self.target.probabilistic:
            return self
        return TABLE_TASKS["binary" if labels == 1 else "multilabel"]

    def score(self, cells: Sheet, labels: Labels, truth: Truth, options: ScoreOptions) -> float:
        metric = options.metric
        named = self.target.probabilistic and len(labels.columns) == 1 and not truth.classes
        given = Submitted.read(cells, truth, metric, labels.separator, open_ended=named)
        truth = options.weighted(given.truth, labels.sheet)
        scorer, y = self.goal(metric, truth, given.form.submitted(truth)).metric, truth.y
        if not self.target.probabilistic:  # with all its digits
            y = np.nan_to_num(labels.sheet.parse(labels.columns)) * (y != 0)
        return scorer(y, given.predicted(scorer), truth.cell_weights)

    def cell_problems(self, cells: Sheet, truth: Truth | None, sample: Sample) -> list[str]:
        if sample.long or not self.target.probabilistic:
            return number_problems(cells, self.target.probabilistic)
        if len(cells.columns) > 1:
            return self._wide_problems(cells, truth, sample)
        if truth and len(sample.columns) == 1 and Form.of(sample, truth).kind == "columns":
            return number_problems(cells, probabilities=True)
        return self.name_problems(cells, truth, sample)

    def name_problems(self, cells: Sheet, truth: Truth | None, sample: Sample) -> list[str]:
        """What is wrong in a single column of tags or classes."""
        return number_problems(cells, self.target.probabilistic)

    def _wide_problems(self, cells: Sheet, truth: Truth | None, sample: Sample) -> list[str]:
        """Several columns hold probabilities, or else the places of a ranked list."""
        if truth is None and sample.holds_words:
            return junk_problems(cells, sample.examples)
        problems = number_problems(cells, probabilities=True)
        if not problems or truth is None or (np.nan_to_num(cells.parse(cells.columns)) % 1).any():
            return problems
        if Form.of(sample, truth, f"map:{len(sample.columns)}").listed:
            known = {*truth.labels, *sample.examples}
            return name_problems(cells, known, lambda cell: [cell], "classes")
        return problems


def _columns_of(truth: Truth, columns: list[int]) -> Truth:
    return replace(
        truth,
        labels=tuple(truth.labels[at] for at in columns),
        y=truth.y[:, columns],
        label_weights=None if truth.label_weights is None else truth.label_weights[columns],
        known=None if truth.known is None else truth.known[:, columns],
    )
