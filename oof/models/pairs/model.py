"""A learner that votes, from each patch, on the gap in days between two images of a set."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from pydantic import PrivateAttr

from oof.arrays import Array
from oof.errors import OutfoldError
from oof.learners import Features
from oof.models.pairs.features import patch_features
from oof.models.pairs.settings import MatchSettings, PairSettings
from oof.models.pairs.survey import Survey
from oof.models.samples import Samples, TrainingSet
from oof.store import Stage
from oof.targets import TARGETS

CHUNK = 32  # pairs turned into features at a time
SURVEY_VERSION = 1


class PairModel(PairSettings):
    """Its samples are the images of each set. A set's prediction is (size, size, patches) votes,
    flattened, with zeros for the pairs that do not register."""

    targets: ClassVar = ("ordering",)
    _match: MatchSettings = PrivateAttr(default_factory=MatchSettings)

    def matching(self, match: MatchSettings) -> Self:
        copy = self.model_copy()
        copy._match = match
        return copy

    def prepare(self, samples: Samples, shared: Mapping[str, Stage]) -> dict[str, Sequence[Stage]]:
        return {"survey": [survey_stage(samples, self._match)]}

    def code(self) -> Sequence[str]:
        return self.learner().code()

    def key_inputs(self) -> dict[str, object]:
        return super().key_inputs() | {"settings": self.learner()}

    def train(self, out: Path, training: TrainingSet) -> None:
        survey, sets, pairs = _surveyed(training.samples)
        if not len(pairs):
            raise OutfoldError(
                f"{training.name}: no pair of its sets registers; check that the images of a set "
                "show one place"
            )
        days = np.zeros(survey.precedence.shape, np.float32)
        days[sets] = training.truth.y[:: survey.size]
        self.learner().save(self.fit_pairs(survey, days, pairs), out)

    def predict(self, fitted: Path, samples: Samples) -> Array:
        survey, sets, pairs = _surveyed(samples)
        votes = self.votes(self.learner().load(fitted), survey, pairs)
        table = np.zeros((len(survey.groups), survey.size, survey.size, votes.shape[1]), np.float32)
        table[_cells(survey, pairs)] = votes
        return table[sets].reshape(len(sets), -1)

    def fit_pairs(self, survey: Survey, days: Array, pairs: Array) -> Any:
        """Every other patch is shown swapped, so each pair teaches both directions equally."""
        swapped = np.arange(survey.patches.shape[1]) % 2
        x = np.vstack([self._rows(survey, chunk, swapped) for chunk in _chunks(pairs)])
        y = np.outer(survey.gaps(days)[pairs], 1 - 2 * swapped).astype(np.float32)
        return self.learner().fit(_features(x), y.reshape(-1, 1), seed=0)

    def votes(self, fitted: Any, survey: Survey, pairs: Array) -> Array:
        """(pairs, patches). Swapping the two images flips a vote's sign exactly."""
        learner, count = self.learner(), survey.patches.shape[1]

        def one_way(chunk: Array, swapped: int) -> Array:
            features = _features(self._rows(survey, chunk, np.full(count, swapped)))
            return learner.correct(fitted, features).reshape(-1, count)

        votes = [(one_way(chunk, 0) - one_way(chunk, 1)) / 2 for chunk in _chunks(pairs)]
        # NaN would sort into the order of the file names, which in training is the answer.
        if not all(np.isfinite(chunk).all() for chunk in votes):
            raise OutfoldError(f"{self.pairs} diverged; lower its learning_rate")
        return np.vstack([np.empty((0, count), np.float32), *votes])

    def _rows(self, survey: Survey, pairs: Array, swapped: Array) -> Array:
        """A row for each patch of these pairs. `swapped` is 1 for the patches to read backwards."""
        sides = np.column_stack([swapped, 1 - swapped])
        patches = survey.patches[pairs][:, np.arange(len(swapped))[:, None], sides]
        x = patch_features(patches.reshape(-1, *patches.shape[2:]))
        if not self.context:
            return x
        return np.hstack([x, survey.context[pairs][:, swapped].reshape(len(x), -1)])


def set_samples(
    ids: Sequence[str],
    sets: Sequence[Sequence[Path]],
    digest_each: Callable[[Sequence[Path]], list[str]],
) -> Samples:
    images = [path for paths in sets for path in paths]
    return Samples.of([id_ for id_ in ids for _ in sets[0]], images, digest_each(images))


def survey_stage(samples: Samples, match: MatchSettings, jobs: int | None = None) -> Stage:
    count = int(samples.rows[-1]) + 1
    inputs = {"images": [count, samples.images_key], "match": match}
    make = partial(_write_survey, samples.images, count, match, jobs)
    return Stage("surveys", f"survey of {count:,} sets", SURVEY_VERSION, inputs, make)


def votes_by_pair(predictions: Array, survey: Survey) -> Array:
    """From a prediction for each set of the survey to (pairs, patches)."""
    table = predictions.reshape(len(predictions), survey.size, survey.size, -1)
    return table[_cells(survey, slice(None))]


def _write_survey(
    images: Sequence[Path], count: int, match: MatchSettings, jobs: int | None, out: Path
) -> None:
    from oof.models.pairs.surveying import survey_sets

    survey = survey_sets(np.reshape(np.array(images), (count, -1)).tolist(), match, jobs)
    survey.save(out)
    names = np.array([path.name for path in images])[np.sort(survey.unregistered)]
    left_out = pl.DataFrame({"first": names[:, 0], "second": names[:, 1]})
    left_out.sort("first", "second").write_csv(out / "unregistered.csv")


def _surveyed(samples: Samples) -> tuple[Survey, Array, Array]:
    """The survey, and the numbers in it of these samples' sets and of their pairs."""
    survey = Survey.load(samples.folder("survey"))
    sets = samples.positions[:: survey.size] // survey.size
    return survey, sets, np.flatnonzero(np.isin(survey.sets, sets))


def _cells(survey: Survey, pairs: Array | slice) -> tuple[Array, ...]:
    return survey.sets[pairs], *(survey.pairs[pairs] % survey.size).T


def _chunks(pairs: Array) -> list[Array]:
    return [pairs[start : start + CHUNK] for start in range(0, len(pairs), CHUNK)]


def _features(x: Array) -> Features:
    """To a stacker this is a regression on metadata, with a blend of zero."""
    blend, no_tables = np.zeros((len(x), 1), np.float32), np.empty((1, 0, len(x)), np.float32)
    return Features(TARGETS["regression"], blend, no_tables, np.empty((1, 0), np.intp), x)
