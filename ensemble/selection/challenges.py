"""Picking one of several: the simpler stays unless held-out rows say otherwise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from oof.metrics import Scores
from oof.terminal import figure

CLEAR_LEAD = 2  # standard errors by which the metric alone can win


@dataclass(frozen=True)
class CandidateScores:
    metric: Scores
    loss: Scores | None = None  # a proper loss, which is far less noisy than F2 or accuracy


@dataclass(frozen=True)
class Challenge:
    incumbent: str
    challenger: str
    won: bool
    why: str
    tied: bool  # on every resample


def challenge(
    incumbent: CandidateScores, challenger: CandidateScores, without: int | None
) -> tuple[bool, str]:
    """Whether the richer candidate takes over, and the figures that decide it."""
    metric = challenger.metric.gain(incumbent.metric)
    gain, error = metric.score(without), metric.error(without)
    by_metric = f"gain {_with_error(gain, error, incumbent.metric)}"
    if incumbent.loss is None or challenger.loss is None:
        return gain > error, by_metric
    if gain > CLEAR_LEAD * error or gain < -error:
        return gain > 0, by_metric
    # The loss must supply what the metric lacks of a clear lead. Rounding alone never does.
    errors = CLEAR_LEAD - (gain / error if error else 0)
    loss = challenger.loss.gain(incumbent.loss)
    gain, error = loss.score(without), loss.error(without)
    won = gain > max(errors * error, 1e-5 * abs(incumbent.loss.score(without)))
    return won, f"{by_metric}, in loss {_with_error(gain, error, incumbent.loss)}"


def last_standing(
    names: Sequence[str], evidence: Mapping[str, CandidateScores], without: int | None = None
) -> tuple[str, list[Challenge]]:
    """The winner among names listed from the simplest up, leaving out one fold if given."""
    incumbent, challenges = names[0], []
    for challenger in names[1:]:
        ours, theirs = evidence[incumbent], evidence[challenger]
        won, why = challenge(ours, theirs, without)
        tied = np.array_equal(ours.metric.values, theirs.metric.values)
        challenges.append(Challenge(incumbent, challenger, won, why, tied))
        incumbent = challenger if won else incumbent
    return incumbent, challenges


def reasons(challenges: Sequence[Challenge], winner: str) -> dict[str, str]:
    """A sentence for each challenger; the winner's tells of its win and of all later challenges."""
    verbs = {True: "beats", False: "does not beat"}
    told = {
        c.challenger: f"{c.challenger} {verbs[c.won]} {c.incumbent}: {c.why}" for c in challenges
    }
    telling = (c for c in challenges if c.won or not c.tied)
    own = [told[c.challenger] for c in telling if winner in (c.incumbent, c.challenger)]
    return told | {winner: "; ".join(own) or "no other candidate scores differently"}


def _with_error(gain: float, error: float, of: Scores) -> str:
    return f"{figure(gain, '+', of.score())} (s.e. {figure(error, like=of.score())})"
