"""The units in which a regression is learnt: its typical error is 1, whatever its scale."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from oof.arrays import Array
from oof.learners.objective import Objective
from oof.targets.transforms import TRANSFORMS

LARGEST_LOG = 80  # whose exponential still fits single precision


@dataclass(frozen=True)
class Transformed:
    """The scale of `[data] transform`, made safe for predictions outside its range."""

    name: str | None = None
    floor: float = 0

    @classmethod
    def of(cls, name: str | None, values: Array, objective: Objective) -> Self:
        if not name:
            return cls()
        known = objective.y[objective.weighted(np.ones_like(objective.y)) > 0]
        return cls(name, float(values.min(initial=known.min(), where=values > 0)))

    def forward(self, values: Array) -> Array:
        if not self.name:
            return values
        return TRANSFORMS[self.name].forward(np.maximum(values, self.floor))

    def inverse(self, values: Array) -> Array:
        if not self.name:
            return values
        return TRANSFORMS[self.name].inverse(np.minimum(values, LARGEST_LOG))


@dataclass(frozen=True)
class Units:
    """Each table is fitted to the truth by a line, so it may come on any scale."""

    centre: Array  # (labels,)
    scale: Array
    table_centres: Array  # (tables, labels)
    table_slopes: Array
    transformed: Transformed = field(default_factory=Transformed)

    @classmethod
    def fit(
        cls, values: Array, objective: Objective, transformed: Transformed
    ) -> tuple[Self, Array]:
        """The units, and each table's typical error on each label."""
        mean = objective.label_means
        y, x = (transformed.forward(side).astype(float) for side in (objective.y, values))
        centre, table_centres = mean(y), mean(x)
        y -= centre
        x -= table_centres[:, None]
        slopes = np.maximum(mean(x * y), 0) / np.maximum(mean(x * x), 1e-300)
        misses = np.abs(x * slopes[:, None] - y)
        errors = mean(misses) if objective.absolute else np.sqrt(mean(misses * misses))
        errors = np.maximum(errors, 1e-4 * np.sqrt(mean(y * y)) + 1e-30)
        scale = errors.min(axis=0)
        target = centre.astype(np.float32), scale.astype(np.float32)
        tables = table_centres.astype(np.float32), (slopes / scale).astype(np.float32)
        return cls(*target, *tables, transformed), errors

    def of_table(self, table: int, values: Array) -> Array:
        centred = self.transformed.forward(values) - self.table_centres[table]
        return centred * self.table_slopes[table]

    def of_truth(self, y: Array) -> Array:
        return (self.transformed.forward(y) - self.centre) / self.scale

    def restore(self, values: Array) -> Array:
        return self.transformed.inverse(values * self.scale + self.centre)
