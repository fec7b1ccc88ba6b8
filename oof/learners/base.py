"""The protocol of a stacker: learn what a blend misses, as a correction to its logits."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from oof.arrays import Array
from oof.learners.objective import Objective
from oof.settings import Settings
from oof.targets import Target

MOST_TABLES = 12  # a learner sees the tables that weigh most in the blend
MOST_RELATED = 16  # a per-label learner sees the blended logits of this many other labels


@dataclass(frozen=True)
class Features:
    target: Target
    blend: Array  # (rows, labels), logits
    deviations: Array  # (labels, tables, rows): each table's logit less that of their mean
    related: Array  # (labels, few): for each label, itself and then the labels most like it
    extra: Array  # (rows, columns) of standardised metadata
    weights: Array | None = None  # of the training cells, as in `Objective`
    absolute: bool = False  # whether to lower the absolute error of values, not the squared

    def take(self, rows: Array | slice) -> Self:
        return replace(
            self,
            blend=self.blend[rows],
            deviations=self.deviations[:, :, rows],
            extra=self.extra[rows],
            weights=None if self.weights is None else self.weights[rows],
        )

    def objective(self, y: Array) -> Objective:
        return Objective(self.target, y, self.weights, self.absolute)

    def label_weights(self, label: int) -> Array:
        """How much each row counts for one label: 0 where that cell is unknown."""
        if self.weights is None:
            return np.ones(len(self.blend), np.float32)
        return np.broadcast_to(self.weights, self.blend.shape)[:, label]

    def of_label(self, label: int, rows: Array | slice = slice(None)) -> Array:
        own = self.deviations[label][:, rows].T
        return np.hstack([self.blend[rows][:, self.related[label]], own, self.extra[rows]])

    def offsets(self) -> Array:
        """The blend's logit of each label against the rest."""
        if self.target.activation != "softmax":
            return self.blend
        p = np.clip(self.target.activate(self.blend), 1e-6, 1 - 1e-6)
        return np.log(p / (1 - p))


def boldness(rows: int) -> float:
    """How far a learner may stray from the blend, with 1 at a few thousand rows. Noise falls
    as the root of the rows, so default rates rise, and penalties fall, by as much."""
    return float(np.clip(np.sqrt(rows / 4500), 0.3, 3))


def related_labels(blend: Array) -> Array:
    sample = blend[:: max(len(blend) // 5000, 1)].astype(float)
    sample -= sample.mean(axis=0)
    sample /= np.maximum(np.linalg.norm(sample, axis=0), 1e-12)
    likeness = np.abs(sample.T @ sample)
    np.fill_diagonal(likeness, 2)
    return np.argsort(-likeness, axis=1, kind="stable")[:, : 1 + MOST_RELATED]


class Learner(Settings):
    """Its fields are its settings in the recipe. A model is whatever `fit` returns."""

    libraries: ClassVar[tuple[str, ...]] = ()  # slow to import, so imported only for a fit

    @abstractmethod
    def fit(self, features: Features, y: Array, seed: int) -> Any: ...

    @abstractmethod
    def correct(self, model: Any, features: Features) -> Array:
        """What to add to the blend's logits: (rows, labels)."""

    def larger_settings(self, step: int, rows: int) -> dict[str, Any]:
        """Settings with more capacity at each step from 1, or none if it has only one size."""
        return {}

    def larger(self, step: int, rows: int) -> Self | None:
        """A copy with those settings, unless the user has fixed one of them."""
        settings = self.larger_settings(step, rows)
        fixed = settings.keys() & self.model_fields_set
        return self.model_copy(update=settings) if settings and not fixed else None

    @property
    def path(self) -> str:
        """The import path from which an export makes it again."""
        return f"{type(self).__module__}:{type(self).__qualname__}"

    def code(self) -> list[str]:
        """The import paths of the code from outside outfold that it runs."""
        return [] if self.path.startswith("oof.") else [self.path]

    def save(self, model: Any, folder: Path) -> None:
        """By default a model is a list of arrays."""
        for position, array in enumerate(model):
            np.save(folder / f"{position}.npy", array)

    def load(self, folder: Path) -> Any:
        return [np.load(file) for file in numbered_files(folder)]


def numbered_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("[0-9]*"), key=lambda file: int(file.stem))
