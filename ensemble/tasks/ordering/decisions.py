"""From the patches' votes to the day of each image."""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from oof.arrays import Array
from oof.metrics.ordering import correlations
from oof.models.pairs.survey import Survey

UNSEEN = 1e-3  # the weight of an image that is in no pair, which leaves it to its neighbours


class Ordering(BaseModel, frozen=True):
    alpha: float  # votes for a smaller gap than this are dropped
    beta: float  # the weight of a perfect twin, beside 1 for the image's own votes

    def __str__(self) -> str:
        return f"alpha {self.alpha:g}, beta {self.beta:g}"

    def __call__(self, survey: Survey, votes: Array) -> Array:
        """(sets, size): days after the middle of the set."""
        times = mixed(survey, own_times(survey, votes, self.alpha), self.beta)
        # A sort would leave ties in the order of the names, which in training is the answer.
        return times.round(7) + 1e-10 * to_days(survey.precedence)


def own_times(survey: Survey, votes: Array, alpha: float) -> Array:
    """The times that best fit the pairs' mean votes. Where all pairs register, this is each
    image's mean gap to the rest; where some do not, that mean would be biased."""
    strong = abs(votes) >= alpha
    gaps = (votes * strong).sum(axis=1, dtype=float) / np.maximum(strong.sum(axis=1), 1)
    steps = np.diff(np.eye(survey.size)[survey.pairs % survey.size], axis=1)[:, 0]
    normal = np.zeros((*survey.precedence.shape, survey.size))
    pull = np.zeros(survey.precedence.shape)
    np.add.at(normal, survey.sets, steps[:, :, None] * steps[:, None])
    np.add.at(pull, survey.sets, steps * gaps[:, None])
    return (np.linalg.pinv(normal, 1e-9, hermitian=True) @ pull[..., None])[..., 0]


def mixed(survey: Survey, times: Array, beta: float) -> Array:
    """Where the times settle if each is averaged with its twins' again and again."""
    if not (beta and len(survey.twins)):
        return times
    from scipy.sparse import coo_array, diags_array
    from scipy.sparse.linalg import spsolve

    own = np.full(times.size, UNSEEN)
    own[survey.pairs] = 1
    links = coo_array((beta * survey.quality, tuple(survey.twins.T)), (times.size, times.size))
    links = links + links.T
    system = diags_array(own + links.sum(axis=1)) - links
    return spsolve(system.tocsc(), own * times.ravel()).reshape(times.shape)


def to_days(times: Array) -> Array:
    """Position i holds the day of image i, from 1. One argsort would give the inverse."""
    return np.argsort(np.argsort(times)) + 1


@dataclass(frozen=True)
class Pick:
    """The days under one of the orderings, from times of (sets, orderings, size)."""

    position: int

    def __call__(self, times: Array) -> Array:
        return to_days(times[:, self.position])


def pick_best(
    y: Array, times: Array, folds: Array | None, weights: Array | None = None
) -> list[Pick]:
    """The best ordering on all sets, and then without each fold."""
    # Ranks of five tie too often to tell orderings apart, so the times themselves count too.
    merits = correlations(y[:, None], to_days(times)) + correlations(y[:, None], times)
    if weights is not None:
        merits = merits * weights.mean(axis=1, keepdims=True)
    parts = [] if folds is None else [merits[folds != fold] for fold in range(folds.max() + 1)]
    return [Pick(int(part.sum(axis=0).round(6).argmax())) for part in (merits, *parts)]
