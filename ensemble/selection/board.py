"""The board: every candidate's cross-fitted score, and why one of them is chosen."""

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pydantic import BaseModel

from oof.errors import OutfoldError, suggest
from oof.metrics import Scores
from oof.terminal import WIDTH, figure, table

if TYPE_CHECKING:
    import pandas as pd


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

    @property
    def shown_gain(self) -> str:
        margin = figure((self.gain_high - self.gain_low) / 2, like=self.score)
        return f"{figure(self.gain, '+', self.score)} ± {margin}"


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

    def to_frame(self) -> "pd.DataFrame":
        """A row for each entry, by its name."""
        import pandas as pd

        rows = [entry.model_dump(exclude={"expected"}) for entry in self.entries]
        return pd.DataFrame(rows).set_index("name")

    def _repr_html_(self) -> str:
        shown = ["chosen", "score", "low", "high", "gain", "gain_low", "gain_high", "status"]
        return self.to_frame()[shown].rename_axis(self.metric).to_html(float_format=figure)

    def __str__(self) -> str:
        rows = (
            (
                "*" * e.chosen,
                e.name,
                figure(e.score),
                f"{figure(e.low)} to {figure(e.high)}",
                e.shown_gain,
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
