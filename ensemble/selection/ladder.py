"""The choice between candidates: the simpler one wins unless held-out rows say otherwise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from oof.metrics import Scores
from oof.terminal import figure

CLEAR_LEAD = 2  # standard errors by which the metric alone can win


@dataclass(frozen=True)
class Evidence:
    metric: Scores
    loss: Scores | None = None  # a proper loss, which is far less noisy than F2 or accuracy
    outsider: bool = False  # wins only by a clear lead in the metric


@dataclass(frozen=True)
class Step:
    holder: str
    challenger: str
    moved: bool
    why: str
    tied: bool  # on every resample


def challenge(holder: Evidence, challenger: Evidence, without: int | None) -> tuple[bool, str]:
    """Whether the richer candidate takes over, and the figures that decide it."""
    metric = challenger.metric.gain(holder.metric)
    gain, error = metric.score(without), metric.error(without)
    by_metric = f"gain {_with_error(gain, error)}"
    if challenger.outsider:
        return gain > CLEAR_LEAD * error, by_metric
    if holder.loss is None or challenger.loss is None:
        return gain > error, by_metric
    if gain > CLEAR_LEAD * error or gain < -error:
        return gain > 0, by_metric
    # The loss must supply what the metric lacks of a clear lead. Rounding alone never does.
    errors = CLEAR_LEAD - (gain / error if error else 0)
    loss = challenger.loss.gain(holder.loss)
    gain, error = loss.score(without), loss.error(without)
    moved = gain > max(errors * error, 1e-5 * abs(holder.loss.score(without)))
    return moved, f"{by_metric}, in loss {_with_error(gain, error)}"


def climb(
    rungs: Sequence[str], evidence: Mapping[str, Evidence], without: int | None = None
) -> tuple[str, list[Step]]:
    """The winner among rungs listed from the simplest up, judged without one fold if given."""
    holder, steps = rungs[0], []
    for challenger in rungs[1:]:
        moved, why = challenge(evidence[holder], evidence[challenger], without)
        tied = np.array_equal(evidence[holder].metric.values, evidence[challenger].metric.values)
        steps.append(Step(holder, challenger, moved, why, tied))
        holder = challenger if moved else holder
    return holder, steps


def _with_error(gain: float, error: float) -> str:
    return f"{figure(gain, '+')} (s.e. {figure(error)})"
