"""Score out-of-fold predictions under cross-fitted decisions, and choose among them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ensemble.decisions.rules import cross_apply
from ensemble.selection.board import Board, Entry, check_choice, reasons
from ensemble.selection.ladder import Evidence, Step, climb
from oof.arrays import Array
from oof.metrics import Metric, Resampler, Scores
from oof.threads import Each

# The blend can do what these do, so they come after it and need a clear lead.
OUTSIDERS = ("logit_mean", "rank_mean", "hill_climb")


@dataclass(frozen=True)
class Trial:
    """One candidate under one rule."""

    rule: str
    decision: Any  # fitted on all rows
    held_out: Array  # what the metric scores
    scores: Scores


@dataclass
class Judge:
    oof: Mapping[str, Array]
    tables: Mapping[str, str]  # the base tables among them, with their status
    y: Array
    resampler: Resampler
    metric_name: str
    metric: Metric
    loss: Metric | None
    rules: Mapping[str, Callable[[Array, Array, Array], Sequence[Any]]]  # from the simplest up
    each: Each = map
    meeting: str | None = None  # the rule under which candidates meet, if not the simplest
    _trials: dict[tuple[str, str], Trial] = field(default_factory=dict)

    def verdict(self, choose: str = "auto") -> tuple[Board, Trial]:
        """Candidates meet under the simplest rule. Only the winner, and the mean that it is
        measured against, go on to try the richer rules."""
        check_choice(choose, list(self.oof))
        simplest, folds = self.meeting or next(iter(self.rules)), range(self.resampler.k)
        self._try([(name, simplest) for name in self.oof])
        losses = {
            name: self.loss.resampled(self.y, p, self.resampler)
            for name, p in self.oof.items()
            if self.loss
        }
        evidence = {
            name: Evidence(self._trials[name, simplest].scores, losses.get(name), name in OUTSIDERS)
            for name in self.oof
        }

        winner, steps = self._climb(evidence, None)
        winners, why = [self._climb(evidence, fold)[0] for fold in folds], reasons(steps, winner)
        if choose != "auto":
            winner, winners, why = choose, [choose for _ in folds], {choose: "named by you"}
        self._try([(name, rule) for name in {"mean", winner, *winners} for rule in self.rules])
        met = {name: self._trials[name, simplest] for name in self.oof}
        trials = dict(met)
        for name in ("mean", winner):
            # One that decides every row alike, as a lone table and its mean do, scores alike.
            alike = [n for n in met if np.array_equal(met[n].held_out, met[name].held_out)]
            settled = self._settled([name for _ in folds], name)
            trials |= {n: settled for n in alike if n != "mean"} | {name: settled}
        final = self._settled(winners, winner)
        expected = final.scores

        entries = [
            Entry.of(
                name,
                trial.scores,
                trials["mean"].scores,
                chosen=name == winner,
                loss=losses[name].score() if losses else None,
                rule=trial.rule,
                status=self.tables.get(name, ""),
                why=why.get(name, ""),
                expected=(expected.score(), *expected.interval()) if name == winner else None,
            )
            for name, trial in trials.items()
        ]
        board = Board(
            metric=self.metric_name,
            greater=self.metric.greater,
            rows=len(self.y),
            folds=self.resampler.k,
            entries=entries,
        )
        return board, final

    def _climb(
        self, evidence: Mapping[str, Evidence], without: int | None
    ) -> tuple[str, list[Step]]:
        richer = [name for name in ("blend", "stack", *OUTSIDERS, "merged") if name in self.oof]
        best_table = max(self.tables, key=lambda name: evidence[name].metric.merit(without))
        return climb(["mean", best_table, *richer], evidence, without)

    def _try(self, pairs: Sequence[tuple[str, str]]) -> None:
        new = [pair for pair in pairs if pair not in self._trials]
        self._trials.update(zip(new, self.each(lambda pair: self._trial(*pair), new), strict=True))

    def _trial(self, name: str, rule: str) -> Trial:
        p, folds, metric = self.oof[name], self.resampler.folds, self.metric
        decisions = self.rules[rule](self.y, p, folds)
        held_out = cross_apply(decisions, p, folds) if metric.decided else p
        return Trial(
            rule, decisions[0], held_out, metric.resampled(self.y, held_out, self.resampler)
        )

    def _best_rule(self, name: str, without: int | None) -> Trial:
        evidence = {rule: Evidence(self._trials[name, rule].scores) for rule in self.rules}
        return self._trials[name, climb(list(self.rules), evidence, without)[0]]

    def _settled(self, by_fold: Sequence[str], name: str) -> Trial:
        """Each fold's rows come from its candidate, under the rule that the other folds prefer."""
        overall = self._best_rule(name, None)
        held_out = overall.held_out.copy()
        for fold, candidate in enumerate(by_fold):
            rows = self.resampler.folds == fold
            held_out[rows] = self._best_rule(candidate, fold).held_out[rows]
        scores = self.metric.resampled(self.y, held_out, self.resampler)
        return Trial(overall.rule, overall.decision, held_out, scores)
