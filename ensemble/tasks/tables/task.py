"""What the tasks with a row of numbers per image have in common."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from typing import Any, ClassVar

from ensemble.decisions import offsets, rules
from ensemble.decisions.fitted import Decision, Rule
from ensemble.decisions.goal import Goal
from ensemble.pipeline.task import Task
from ensemble.submissions.checks import number_problems
from ensemble.tasks.tables.scoring import read_pair
from oof.arrays import Array
from oof.data.sheet import Sheet
from oof.errors import OutfoldError
from oof.metrics import Metric
from oof.metrics.custom import Custom
from oof.metrics.distances import RootMean
from oof.metrics.losses import AbsoluteError, KlDivergence, LogLoss, SquaredError
from oof.metrics.names import Catalogue, is_custom, printed_name
from oof.metrics.ranking import Auc, AveragePrecision
from oof.targets import Truth

__all__ = ["PROBABILITY_METRICS", "TableTask", "is_custom"]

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
    findings = "ensemble.tasks.tables.findings:findings"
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

    def fixed_cut(self, cut: float) -> Rule:
        raise OutfoldError(f"[decide] rule: the {self.name} task has no threshold; remove the key")

    @abstractmethod
    def cells(self, decided: Array, truth: Truth, separator: str) -> Sequence[object]:
        """Decisions as the cells of a single column."""

    def metric_names(self) -> Collection[str]:
        return list(self.metrics)

    def has_metric(self, name: str) -> bool:
        return self.metrics.has(name)

    def check_metric(self, name: str) -> None:
        self.metrics.check(name, self.name)

    def goal(self, metric: Any, truth: Truth) -> Goal:
        """`metric` is a name, a scikit-learn scorer, or a `function(y_true, y_pred)`."""
        if isinstance(metric, str):
            self.check_metric(metric)
        built = self.metrics.metric(metric, truth)
        return Goal(self.target, self, printed_name(metric), built, truth.transform)

    def score(self, submission: Sheet, truth: Sheet, columns: Sequence[str], metric: str) -> float:
        goal = self.goal(metric, self.target.read([], truth, columns))
        y, predicted = read_pair(submission, truth, columns, self.target, goal.metric.decided)
        return goal.metric(
            y, self.target.normalise(predicted) if metric == "logloss" else predicted
        )

    def cell_problems(self, cells: Sheet, truth: Truth | None) -> list[str]:
        return number_problems(cells, self.target.probabilistic)
