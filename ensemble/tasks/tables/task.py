"""What the tasks with a row of numbers per image have in common."""

import re
from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import ClassVar

from ensemble.decisions import rules
from ensemble.decisions.fitted import Decision, Rule
from ensemble.decisions.goal import Goal
from ensemble.pipeline.task import Task
from ensemble.submissions.checks import number_problems
from ensemble.tasks.tables.scoring import read_pair
from oof import plugins
from oof.arrays import Array
from oof.data.sheet import Sheet
from oof.errors import OutfoldError
from oof.metrics import Counted, FBeta, Metric, RowMean
from oof.metrics.custom import probe
from oof.targets import Truth

F_NAME = re.compile(r"f([12])|fbeta:(\d*\.?\d*[1-9]\d*\.?0*)")


def beta_of(name: str) -> float | None:
    match = F_NAME.fullmatch(name)
    return float(match[1] or match[2]) if match else None


def is_custom(name: str) -> bool:
    return ":" in name and not name.startswith("fbeta:")


class TableTask(Task):
    job = "ensemble.tasks.tables.job:TableJob"
    export = "ensemble.tasks.tables.export:TableExport"
    findings = "ensemble.tasks.tables.findings:findings"
    starting_models: ClassVar = {"resnet": {"network": "resnet18", "size": 128, "tta": "hflip"}}
    metrics: ClassVar[Mapping[str, Metric]]
    plain: ClassVar[Decision]  # used where a submission needs a decision and the metric does not

    def f_metric(self, beta: float) -> Metric:
        return Counted(FBeta(beta), "row")

    def rules(self, metric: Metric, auto: bool) -> dict[str, Rule]:
        """The ways to decide for this metric, from the simplest up."""
        return {"": rules.fixed(self.plain)}

    def fixed_cut(self, cut: float) -> Rule:
        raise OutfoldError(f"[decide] rule: the {self.name} task has no threshold; remove the key")

    @abstractmethod
    def cells(self, decided: Array, truth: Truth, separator: str) -> Sequence[object]:
        """Decisions as the cells of a single column."""

    def metric_names(self) -> Collection[str]:
        shared = ("f2", "f1", "fbeta:B", "logloss") if self.target.probabilistic else ()
        return [*shared, *self.metrics]

    def check_metric(self, name: str) -> None:
        if name.startswith("fbeta:") and not beta_of(name):
            raise OutfoldError(f"{name!r} needs a positive number, as in fbeta:0.5")
        if not is_custom(name):
            super().check_metric("f1" if beta_of(name) and self.target.probabilistic else name)

    def goal(self, name: str, truth: Truth) -> Goal:
        self.check_metric(name)
        if beta := beta_of(name):
            return Goal(self, name, self.f_metric(beta))
        if is_custom(name):
            return Goal(self, name, probe(plugins.load(name), truth))
        return Goal(self, name, self.metrics.get(name) or RowMean(self.target.loss))

    def score(self, submission: Sheet, truth: Sheet, columns: Sequence[str], metric: str) -> float:
        goal = self.goal(metric, self.target.read([], truth, columns))
        y, predicted = read_pair(submission, truth, columns, self.target, goal.metric.decided)
        return goal.metric(
            y, self.target.normalise(predicted) if metric == "logloss" else predicted
        )

    def cell_problems(self, cells: Sheet, truth: Truth | None) -> list[str]:
        return number_problems(cells, self.target.probabilistic)
