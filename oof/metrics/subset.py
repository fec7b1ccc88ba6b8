"""A metric of only those labels that are submitted."""

from dataclasses import dataclass
from typing import Self

from oof.arrays import Array
from oof.metrics.base import Metric
from oof.metrics.resampling import Resampler, Scores


@dataclass(frozen=True)
class Subset(Metric):
    """Takes every label's column, and shows `inner` some of them."""

    inner: Metric
    columns: list[int]
    greater: bool = True
    decided: bool = False
    rank_based: bool = False

    @classmethod
    def of(cls, inner: Metric, columns: list[int]) -> Self:
        return cls(inner, columns, inner.greater, inner.decided, inner.rank_based)

    @property
    def bounds(self) -> tuple[float, float]:
        return self.inner.bounds

    def of_columns(self, weights: Array | None) -> Array | None:
        return None if weights is None else weights[:, self.columns]

    def __call__(self, y: Array, predicted: Array, weights: Array | None = None) -> float:
        return self.inner(y[:, self.columns], predicted[:, self.columns], self.of_columns(weights))

    def resampled(
        self, y: Array, predicted: Array, resampler: Resampler, weights: Array | None = None
    ) -> Scores:
        y, predicted = y[:, self.columns], predicted[:, self.columns]
        return self.inner.resampled(y, predicted, resampler, self.of_columns(weights))
