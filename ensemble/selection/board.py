"""The board: every candidate's cross-fitted score, and why one of them is chosen."""

import math
import textwrap
from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from ensemble.selection.ladder import Step
from oof.errors import OutfoldError, suggest
from oof.metrics import Scores
from oof.terminal import WIDTH, figure, table


class Entry(BaseModel):
    name: str
    score: float
    low: float
    high: float
    chosen: bool
    gain: float  # over the mean, paired; positive is better
    gain_low: float
    gain_high: float
    loss: float | None = None
    rule: str = ""
    status: str = ""  # of a base table: verified, unverified or foreign
    why: str = ""
    # For the chosen entry: the score and interval with the choice itself cross-fitted.
    expected: tuple[float, float, float] | None = None

    @classmethod
    def of(cls, name: str, scores: Scores, mean: Scores, **more: object) -> "Entry":
        gain = scores.gain(mean)
        figures = (scores.score(), *scores.interval(), gain.score(), *gain.interval())
        if not all(map(math.isfinite, figures)):
            raise OutfoldError(f"the metric is not a finite number for {name!r}; choose another")
        names = ("score", "low", "high", "gain", "gain_low", "gain_high")
        return cls.model_validate({"name": name, **dict(zip(names, figures, strict=True)), **more})


class Board(BaseModel):
    metric: str
    greater: bool
    rows: int
    folds: int
    entries: list[Entry]

    @property
    def chosen(self) -> Entry:
        return next(entry for entry in self.entries if entry.chosen)

    @property
    def expected(self) -> tuple[float, float, float]:
        chosen = self.chosen
        return chosen.expected or (chosen.score, chosen.low, chosen.high)

    def summary(self) -> str:
        score, low, high = map(figure, self.expected)
        return f"{self.chosen.name}, {self.metric} {score} ({low} to {high})"

    def __str__(self) -> str:
        rows = (
            (
                "*" * e.chosen,
                e.name,
                figure(e.score),
                f"{figure(e.low)} to {figure(e.high)}",
                f"{figure(e.gain, '+')} ± {figure((e.gain_high - e.gain_low) / 2)}",
                e.status,
            )
            for e in self.entries
        )
        lines = [
            f"{self.metric}, cross-fitted on {self.rows:,} rows in {self.folds} folds",
            table(("", "", "score", "95% interval", "over mean (95%)", ""), rows, names=[1]),
        ]
        chosen = self.chosen
        rule = f", deciding by {chosen.rule}" if chosen.rule else ""
        lines += ["", textwrap.fill(f"* Chosen: {chosen.name}{rule}", WIDTH)]
        wrapper = textwrap.TextWrapper(WIDTH, "  ", "    ")
        lines += map(wrapper.fill, chosen.why.split("; "))
        if chosen.expected:
            score, low, high = map(figure, chosen.expected)
            lines.append(f"Expect {score} ({low} to {high}), with the choice cross-fitted too.")
        return "\n".join(lines)


def check_choice(choose: str, names: Sequence[str]) -> None:
    if choose != "auto" and choose not in names:
        raise OutfoldError(f"{choose!r} is not on the board; {suggest(choose, ['auto', *names])}")


def reasons(steps: Sequence[Step], winner: str) -> Mapping[str, str]:
    """A sentence for each challenger; the winner's tells of its win and of all later contests."""
    told = {
        step.challenger: f"{step.challenger} {'beats' if step.moved else 'does not beat'} "
        f"{step.holder}: {step.why}"
        for step in steps
    }
    telling = (step for step in steps if step.moved or not step.tied)
    own = [told[s.challenger] for s in telling if winner in (s.holder, s.challenger)]
    return told | {winner: "; ".join(own) or "no other candidate scores differently"}
