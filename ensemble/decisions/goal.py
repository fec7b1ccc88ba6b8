"""A target with the metric that scores it, and the rules that decide for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from ensemble.decisions import rules
from ensemble.decisions.fitted import Rule
from oof.arrays import Array
from oof.errors import OutfoldError, suggest
from oof.metrics import Metric
from oof.metrics.classes import MapAtK
from oof.metrics.losses import AbsoluteError, ProperLoss
from oof.metrics.subset import Subset
from oof.targets import Target


class RuleSource(Protocol):
    """What a goal needs of its task."""

    def rules(self, metric: Metric, auto: bool) -> dict[str, Rule]: ...

    def fixed_threshold(self, threshold: float) -> Rule: ...


@dataclass(frozen=True)
class Goal:
    """A target with the metric that scores it."""

    target: Target
    task: RuleSource  # of the submitted labels: one class of many is a binary task
    name: str
    metric: Metric
    transform: str | None = None  # the scale on which values are best blended

    @property
    def loss(self) -> Metric:
        return ProperLoss(self.target, self.transform)

    @property
    def wants_median(self) -> bool:
        """Whether the metric is the absolute error of values."""
        return isinstance(self._searched, AbsoluteError) and not self.target.probabilistic

    @property
    def _searched(self) -> Metric:
        return (self.metric.inner if isinstance(self.metric, Subset) else self.metric).built_in

    def rules(
        self,
        rule: str | float = "auto",
        exclusive: Sequence[list[int]] = (),
        maybe_exclusive: Sequence[list[int]] = (),
    ) -> dict[str, Rule]:
        """The rules that compete. `exclusive` binds them all; `maybe_exclusive` is a contender."""
        known = self.task.rules(self._searched, auto=rule == "auto")
        if not isinstance(rule, str):
            known = {f"threshold {rule}": self.task.fixed_threshold(rule)}
        elif rule != "auto":
            named = {name or "plain": name for name in known}
            if rule not in named:
                hint = suggest(rule, ["auto", *named])
                raise OutfoldError(f"[decide] rule: {rule!r} does not fit {self.name}; {hint}")
            known = {named[rule]: known[named[rule]]}
        if isinstance(self.metric, Subset):
            known = {n: rules.on_columns(self.metric.columns, each) for n, each in known.items()}
        if isinstance(self._searched, MapAtK):
            if exclusive:
                raise OutfoldError(f"[decide] exclusive: {self.name} ranks all labels; remove it")
            return known
        if exclusive:
            return {name: rules.exclusive(list(exclusive), each) for name, each in known.items()}
        if maybe_exclusive and rule == "auto" and self.metric.decided:
            simplest = next(iter(known.values()))
            return known | {"exclusive": rules.exclusive(list(maybe_exclusive), simplest)}
        return known

    def merit(
        self, y: Array, typical: Array, weights: Array | None = None
    ) -> Callable[[Array], float]:
        """A quick score of predictions like `typical`, for which more is better."""
        decision = next(iter(self.rules().values()))(y, typical, None, weights)[0]
        apply = decision if self.metric.decided else decision.adjust
        metric = self.metric.built_in
        return lambda p: metric.merit(y, apply(p), weights)
