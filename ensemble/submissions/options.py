"""What `outfold score` is told beside its two files."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from oof.data.sheet import Sheet
from oof.targets import Truth
from oof.targets.weights import read_weights, with_label_weights


@dataclass(frozen=True)
class ScoreOptions:
    metric: str
    weight: str | None = None  # a column of the truth file
    label_weights: Mapping[str, float] = field(default_factory=dict)
    size: tuple[int, int] | None = None  # of the masks

    def weighted(self, truth: Truth, sheet: Sheet) -> Truth:
        truth = replace(truth, weights=read_weights(sheet, self.weight) if self.weight else None)
        return with_label_weights(truth, self.label_weights, "--label-weight")
