"""Score out-of-fold predictions under cross-fitted decisions, and settle which to submit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ensemble.decisions.rules import cross_apply
from ensemble.selection.board import Board, Entry, check_choice
from ensemble.selection.challenges import CandidateScores, Challenge, last_standing, reasons
from ensemble.stacking.stack import MIX
from oof.arrays import Array
from oof.metrics import Metric, Resampler, Scores
from oof.threads import Each


@dataclass(frozen=True)
class Trial:
    """One candidate under one rule."""

    rule: str
    decision: Any  # fitted on all rows
    held_out: Array  # what the metric scores
    scores: Scores


@dataclass
class Selector:
    oof: Mapping[str, Array]
    tables: Mapping[str, str]  # the base tables among them, with their status
    y: Array
    weights: Array | None
    resampler: Resampler
    metric_name: str
    metric: Metric
    losses: Mapping[str, Scores]  # each candidate's proper loss, if the task has one
    rules: Mapping[str, Callable[..., Sequence[Any]]]  # from the simplest up
    each: Each = map
    meeting: str | None = None  # the rule under which candidates meet, if not the simplest
    one_mistake: Callable[[Array], float] | None = None  # what one would cost these predictions
    _tried: dict[tuple[str, str], tuple[Sequence[Any], Scores]] = field(default_factory=dict)
    _decided: dict[tuple[str, str], Array] = field(default_factory=dict)  # small, and slow to make

    def verdict(self, choose: str = "auto") -> tuple[Board, Trial]:
        """Candidates meet under the simplest rule. Only the winner, and the mean that it is
        measured against, go on to try the richer rules."""
        check_choice(choose, list(self.oof))
        meeting, folds = self.meeting or next(iter(self.rules)), range(self.resampler.k)
        self._try([(name, meeting) for name in self.oof])
        met = {name: self._tried[name, meeting][1] for name in self.oof}
        if choose != "auto" or MIX in self.oof:
            winner = MIX if choose == "auto" else choose
            winners, why = [winner for _ in folds], {choose: "named by you"}
        else:
            winner, challenges = self._pick(met, None)
            winners, why = [self._pick(met, f)[0] for f in folds], reasons(challenges, winner)

        self._try([(name, rule) for name in {"mean", winner, *winners} for rule in self.rules])
        shown = {name: (meeting, scores) for name, scores in met.items()}
        for name in dict.fromkeys(("mean", winner)):
            final = self._settled([name for _ in folds], name)
            # One that decides every row alike, as a lone table and its mean do, scores alike.
            alike = [n for n in met if np.array_equal(met[n].values, met[name].values, True)]
            shown |= {n: (final.rule, final.scores) for n in alike if n == name or n != "mean"}
        if set(winners) != {winner}:
            final = self._settled(winners, winner)
        mistake = self.one_mistake(final.held_out) if self.one_mistake else 0

        def bounded(scores: Scores) -> Scores:
            return replace(scores, bounds=self.metric.bounds, one_mistake=mistake)

        expected = bounded(final.scores)
        entries = [
            Entry.of(
                name,
                bounded(scores),
                shown["mean"][1],
                chosen=name == winner,
                loss=self.losses[name].score() if self.losses else None,
                rule=rule,
                status=self.tables.get(name, ""),
                why=why.get(name, ""),
                expected=(expected.score(), *expected.interval()) if name == winner else None,
            )
            for name, (rule, scores) in shown.items()
        ]
        board = Board(
            metric=self.metric_name,
            greater=self.metric.greater,
            rows=len(self.y),
            folds=self.resampler.k,
            entries=entries,
        )
        return board, final

    def _pick(self, met: Mapping[str, Scores], without: int | None) -> tuple[str, list[Challenge]]:
        """For masks and orders, whose candidates cannot be mixed."""
        evidence = {
            name: CandidateScores(scores, self.losses.get(name)) for name, scores in met.items()
        }
        best_table = max(self.tables, key=lambda name: met[name].merit(without))
        richer = [name for name in ("blend", "stack") if name in met]
        return last_standing(["mean", best_table, *richer], evidence, without)

    def _try(self, pairs: Sequence[tuple[str, str]]) -> None:
        def attempt(pair: tuple[str, str]) -> tuple[Sequence[Any], Scores]:
            p = self.oof[pair[0]]
            decisions = self.rules[pair[1]](self.y, p, self.resampler.folds, self.weights)
            held_out = self._apply(decisions, p)
            if held_out.dtype == bool and pair[0] in ("mean", MIX):
                self._decided[pair] = held_out
            return decisions, self._score(held_out)

        new = [pair for pair in pairs if pair not in self._tried]
        self._tried.update(zip(new, self.each(attempt, new), strict=True))

    def _apply(self, decisions: Sequence[Any], p: Array) -> Array:
        return cross_apply(decisions, p, self.resampler.folds, self.metric.decided)

    def _held_out(self, name: str, rule: str) -> Array:
        if (name, rule) in self._decided:
            return self._decided[name, rule]
        return self._apply(self._tried[name, rule][0], self.oof[name])

    def _score(self, held_out: Array) -> Scores:
        return self.metric.resampled(self.y, held_out, self.resampler, self.weights)

    def _best_rule(self, name: str, without: int | None) -> str:
        evidence = {rule: CandidateScores(self._tried[name, rule][1]) for rule in self.rules}
        return last_standing(list(self.rules), evidence, without)[0]

    def _settled(self, by_fold: Sequence[str], name: str) -> Trial:
        """Each fold's rows come from its candidate, under the rule that the other folds prefer."""
        rule = self._best_rule(name, None)
        decisions, scores = self._tried[name, rule]
        held_out = self._held_out(name, rule)
        own = [(each, self._best_rule(each, fold)) for fold, each in enumerate(by_fold)]
        if others := set(own) - {(name, rule)}:
            held_out = held_out.copy()
            for pair in others:
                rows = np.array([each == pair for each in own])[self.resampler.folds]
                held_out[rows] = self._held_out(*pair)[rows]
            scores = self._score(held_out)
        return Trial(rule, decisions[0], held_out, scores)
