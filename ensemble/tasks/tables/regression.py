"""One or more numbers per image."""

from collections.abc import Sequence

from ensemble.decisions import rules
from ensemble.decisions.fitted import Rule, Unchanged
from ensemble.tasks.tables.task import TableTask
from oof.arrays import Array
from oof.metrics import Metric
from oof.metrics.distances import MAE, QuadraticKappa, Rmse
from oof.metrics.ranking import Spearman
from oof.targets import TARGETS, Truth


class RegressionTask(TableTask):
    target = TARGETS["regression"]
    default_metric = "rmse"
    plain = Unchanged()
    metrics = {"rmse": Rmse(), "mae": MAE} | {
        "spearman": Spearman(),
        "qwk": QuadraticKappa(one_hot=False),
    }

    def rules(self, metric: Metric, auto: bool) -> dict[str, Rule]:
        return {"grades": rules.matched_grades} if metric.decided else super().rules(metric, auto)

    def cells(self, decided: Array, truth: Truth, separator: str) -> Sequence[object]:
        return [f"{grade:g}" for grade in decided[:, 0].tolist()]
