"""Blend pair models, and put them on the board, each under its cross-fitted ordering."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from pydantic import BaseModel

from ensemble.selection.board import Board
from ensemble.selection.selector import Selector
from ensemble.stacking.blend import fit_blend
from ensemble.tasks.ordering.decisions import Ordering, pick_best
from oof.arrays import Array
from oof.learners.objective import Objective
from oof.metrics import Resampler, RowMean, Scores
from oof.metrics.ordering import SET_SPEARMAN
from oof.models.pairs.survey import Survey
from oof.targets import TARGETS, Truth

COMBINATIONS = ("mean", "blend")


class Choice(BaseModel):
    """A candidate as it is applied to new sets."""

    weights: dict[str, float]
    ordering: Ordering

    def times(self, survey: Survey, votes: Mapping[str, Array]) -> Array:
        return self.ordering(survey, weighted(votes, self.weights))


@dataclass(frozen=True)
class Contest:
    survey: Survey
    votes: Mapping[str, Array]  # out of fold
    truth: Truth
    resampler: Resampler
    orderings: Sequence[Ordering]

    def verdict(self, choose: str = "auto") -> tuple[Board, Choice, Array]:
        """The board, the winner, and held-out days with the choice itself cross-fitted."""
        y = self.truth.y
        # Twins are in one fold, so no ordering carries a vote from one fold to another.
        times = {
            name: np.stack([ordering(self.survey, votes) for ordering in self.orderings], axis=1)
            for name, votes in zip(self.weights, map(self._held_out, self.weights), strict=True)
        }
        loss = RowMean(lambda y, grid: self.truth.target.loss(y, grid[:, 0]))
        models, rules = dict.fromkeys(self.votes, "verified"), {"": pick_best}
        weights, resampler = self.truth.cell_weights, self.resampler
        losses = {name: loss.resampled(y, p, resampler, weights) for name, p in times.items()}
        board, trial = Selector(
            times, models, y, weights, resampler, "spearman", SET_SPEARMAN, losses, rules
        ).verdict(choose)
        for entry in board.entries:
            entry.rule = str(
                self.orderings[pick_best(y, times[entry.name], None, weights)[0].position]
            )
        ordering = self.orderings[trial.decision.position]
        choice = Choice(weights=self.weights[board.chosen.name], ordering=ordering)
        return board, choice, trial.held_out

    def blend_loss(self, models: list[int]) -> Scores:
        """The held-out loss of a blend of the pair models at these positions."""
        votes = {name: v for at, (name, v) in enumerate(self.votes.items()) if at in models}
        held_out = replace(self, votes=votes)._held_out("blend" if models[1:] else "mean")
        times = self.orderings[0](self.survey, held_out)
        return RowMean(self.truth.target.loss).resampled(self.truth.y, times, self.resampler)

    @cached_property
    def weights(self) -> dict[str, dict[str, float]]:
        """Of the pair models in each candidate."""
        weights = {name: {name: 1.0} for name in self.votes}
        weights["mean"] = dict.fromkeys(self.votes, 1 / len(self.votes))
        if len(self.votes) > 1:
            weights["blend"] = self._blend(np.ones(len(self.survey.pairs), bool))
        return weights

    def _held_out(self, name: str) -> Array:
        votes = weighted(self.votes, self.weights[name])
        if name == "blend":
            folds = self.resampler.folds[self.survey.sets]
            for own in folds == np.unique(folds)[:, None]:
                votes[own] = weighted(self.votes, self._blend(~own))[own]
        return votes

    def _blend(self, pairs: Array) -> dict[str, float]:
        """Weights fitted to these pairs' gaps. They sum to 1, so that alpha keeps its scale."""
        means = np.array([votes[pairs].mean(axis=1) for votes in self.votes.values()])
        gaps = self.survey.gaps(self.truth.y)[pairs]
        both_ways = Objective(TARGETS["regression"], np.hstack([gaps, -gaps])[:, None])
        equal = np.full(len(means), 1 / len(means))
        blend, _ = fit_blend(np.hstack([means, -means])[None], both_ways, equal)
        weights = blend.weights[0, :-1].clip(min=1e-9)
        return dict(zip(self.votes, (weights / weights.sum()).tolist(), strict=True))


def weighted(votes: Mapping[str, Array], weights: Mapping[str, float]) -> Array:
    return np.sum([weight * votes[name] for name, weight in weights.items()], axis=0)
