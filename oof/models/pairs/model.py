"""A learner that votes, from each patch, on the gap in days."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from oof.arrays import Array
from oof.errors import OutfoldError
from oof.learners import Features
from oof.models.pairs.features import patch_features
from oof.models.pairs.settings import PairSettings
from oof.models.pairs.survey import Survey
from oof.targets import TARGETS

CHUNK = 32  # pairs turned into features at a time


@dataclass(frozen=True)
class PairModel:
    settings: PairSettings
    fitted: Sequence[Any]  # their votes are averaged

    @classmethod
    def fit(cls, settings: PairSettings, survey: Survey, days: Array, pairs: Array) -> "PairModel":
        """Every other patch is shown swapped, so each pair teaches both directions equally."""
        swapped = np.arange(survey.patches.shape[1]) % 2
        x = np.vstack([_rows(settings, survey, chunk, swapped) for chunk in _chunks(pairs)])
        y = np.outer(survey.gaps(days)[pairs], 1 - 2 * swapped).astype(np.float32)
        return cls(settings, [settings.learner().fit(_features(x), y.reshape(-1, 1), seed=0)])

    def votes(self, survey: Survey, pairs: Array | None = None) -> Array:
        """(pairs, patches). Swapping the two images flips a vote's sign exactly."""
        pairs = np.arange(len(survey.pairs)) if pairs is None else pairs
        learner, count = self.settings.learner(), survey.patches.shape[1]

        def one_way(chunk: Array, swapped: int) -> Array:
            features = _features(_rows(self.settings, survey, chunk, np.full(count, swapped)))
            gaps = [learner.correct(model, features) for model in self.fitted]
            return np.mean(gaps, axis=0).reshape(-1, count)

        votes = [(one_way(chunk, 0) - one_way(chunk, 1)) / 2 for chunk in _chunks(pairs)]
        # NaN would sort into the order of the file names, which in training is the answer.
        if not all(np.isfinite(chunk).all() for chunk in votes):
            raise OutfoldError(f"{self.settings.pairs} diverged; lower its learning_rate")
        return np.vstack([np.empty((0, count), np.float32), *votes])

    def save(self, folder: Path) -> None:
        for number, model in enumerate(self.fitted):
            (folder / f"fold-{number}").mkdir(parents=True, exist_ok=True)
            self.settings.learner().save(model, folder / f"fold-{number}")

    @classmethod
    def load(cls, settings: PairSettings, folder: Path) -> "PairModel":
        return cls(settings, [settings.learner().load(f) for f in sorted(folder.glob("fold-*"))])


def fit_fold(
    settings: PairSettings, folder: Path, days: Array, held_out: Array
) -> tuple[PairModel, Array]:
    """A model of the survey in `folder` without these pairs, and its votes on them."""
    survey = Survey.load(folder)
    model = PairModel.fit(settings, survey, days, np.flatnonzero(~held_out))
    return model, model.votes(survey, np.flatnonzero(held_out))


def _chunks(pairs: Array) -> list[Array]:
    return [pairs[start : start + CHUNK] for start in range(0, len(pairs), CHUNK)]


def _rows(settings: PairSettings, survey: Survey, pairs: Array, swapped: Array) -> Array:
    """A row for each patch of these pairs. `swapped` is 1 for the patches to read backwards."""
    sides = np.column_stack([swapped, 1 - swapped])
    patches = survey.patches[pairs][:, np.arange(len(swapped))[:, None], sides]
    x = patch_features(patches.reshape(-1, *patches.shape[2:]))
    if not settings.context:
        return x
    return np.hstack([x, survey.context[pairs][:, swapped].reshape(len(x), -1)])


def _features(x: Array) -> Features:
    """To a stacker this is a regression on metadata, with a blend of zero."""
    blend, no_tables = np.zeros((len(x), 1), np.float32), np.empty((1, 0, len(x)), np.float32)
    return Features(TARGETS["regression"], blend, no_tables, np.empty((1, 0), np.intp), x)
