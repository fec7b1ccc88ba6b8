"""One or more numbers per image."""

from dataclasses import replace
from typing import Any

import numpy as np

from ensemble.decisions import grades, lines, rules
from ensemble.decisions.fitted import Line, Rule, Unchanged
from ensemble.decisions.goal import Goal
from ensemble.tasks.tables.task import TableTask
from oof.errors import OutfoldError, some
from oof.metrics import Metric
from oof.metrics.custom import Custom
from oof.metrics.distances import R2, QuadraticKappa, RootMean
from oof.metrics.losses import AbsoluteError, SquaredError, SquaredLogError
from oof.metrics.names import Catalogue
from oof.metrics.ranking import Spearman
from oof.targets import TARGETS, Truth


class RegressionTask(TableTask):
    target = TARGETS["regression"]
    default_metric = "rmse"
    plain = Unchanged()
    metrics = Catalogue(
        {
            "rmse": RootMean(),
            "mae": AbsoluteError(),
            "r2": R2(),
            "rmsle": RootMean(SquaredLogError()),
            "spearman": Spearman(),
            "qwk": QuadraticKappa(),
        },
        {},
        [SquaredError(), SquaredLogError()],
    )

    def goal(self, metric: Any, truth: Truth, submitted: list[int] | None = None) -> Goal:
        goal = super().goal(metric, truth, submitted)
        if submitted:
            return goal
        if goal.metric.decided and (truth.y.shape[1] > 1 or (truth.y != np.round(truth.y)).any()):
            raise OutfoldError(
                f"{goal.name} scores one column of whole grades, and {some(truth.labels)} is not "
                "that; use a metric of values, such as rmse"
            )
        if not _of_logs(goal.metric.built_in):
            return goal
        if truth.y.min() < 0:
            raise OutfoldError(f"{goal.name} needs targets of 0 or more; use rmse")
        return replace(goal, transform=truth.transform or "log1p")

    def rules(self, metric: Metric, auto: bool) -> dict[str, Rule]:
        if metric.decided:
            searched = grades.searched_cuts(metric)
            return {"grades": grades.matched_grades(metric), "searched_cuts": searched}
        if _of_logs(metric):  # its plain rule only keeps values from falling below 0
            return {"": rules.fixed(Line(logs=True)), "logs": lines.logs()}
        plain = {"": rules.fixed(self.plain)}
        if isinstance(metric, AbsoluteError):
            return plain | {"median": lines.median(), "whole_median": lines.median(rounded=True)}
        if isinstance(metric, Custom) and not metric.rank_based:
            return plain | {"searched_line": lines.searched_line(metric)}
        return plain


def _of_logs(metric: Metric) -> bool:
    return isinstance(metric.squares if isinstance(metric, RootMean) else metric, SquaredLogError)
