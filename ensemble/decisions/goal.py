"""A target with the metric that it is judged by, and the rules that decide for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from ensemble.decisions import rules
from ensemble.decisions.fitted import Rule
from oof.arrays import Array
from oof.errors import OutfoldError, suggest
from oof.metrics import Metric, RowMean
from oof.targets import Target


class RuleSource(Protocol):
    """What a goal needs of its task."""

    @property
    def target(self) -> Target: ...

    def rules(self, metric: Metric, auto: bool) -> dict[str, Rule]: ...

    def fixed_cut(self, cut: float) -> Rule: ...


@dataclass(frozen=True)
class Goal:
    """A task with the metric that it is judged by."""

    task: RuleSource
    name: str
    metric: Metric

    @property
    def target(self) -> Target:
        return self.task.target

    @property
    def loss(self) -> Metric:
        return RowMean(self.target.loss)

    def rules(
        self,
        rule: str | float = "auto",
        exclusive: Sequence[list[int]] = (),
        maybe_exclusive: Sequence[list[int]] = (),
    ) -> dict[str, Rule]:
        """The rules that compete. `exclusive` binds them all; `maybe_exclusive` is a contender."""
        known = self.task.rules(self.metric, auto=rule == "auto")
        if not isinstance(rule, str):
            known = {f"cut {rule}": self.task.fixed_cut(rule)}
        elif rule != "auto":
            if rule not in known:
                hint = suggest(rule, ["auto", *filter(None, known)])
                raise OutfoldError(f"[decide] rule: {rule!r} does not fit {self.name}; {hint}")
            known = {rule: known[rule]}
        if exclusive:
            return {name: rules.exclusive(list(exclusive), each) for name, each in known.items()}
        if maybe_exclusive and rule == "auto" and self.metric.decided:
            simplest = next(iter(known.values()))
            return known | {"exclusive": rules.exclusive(list(maybe_exclusive), simplest)}
        return known

    def merit(self, y: Array, typical: Array) -> Callable[[Array], float]:
        """A quick score of predictions like `typical`, for which more is better."""
        sign = 1 if self.metric.greater else -1
        if not self.metric.decided:
            return lambda p: sign * self.metric(y, p)
        decide = next(iter(self.rules().values()))(y, typical, None)[0]
        return lambda p: sign * self.metric(y, decide(p))
