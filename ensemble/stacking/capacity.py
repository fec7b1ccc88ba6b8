"""How large a learner should be, decided on its own training rows."""

from typing import Any

import numpy as np

from oof.arrays import Array
from oof.learners import Features, Learner

PARTS = 4  # of the training rows, for validation
VALIDATION_CELLS = 5000  # parts are held out in turn until they hold this many
MOST_STEPS = 2
PROMISING = 0.02  # the share of the loss that the smallest size must remove
BETTER = 0.005  # the share of the validation loss by which a larger size must win
FEW_LABELS = 3  # with more, sizes are tried only where there is metadata


def validation_parts(rows: int, groups: Array | None, seed: int) -> Array:
    """A part for each row, with groups whole. No label has a say in it."""
    units = np.arange(rows) if groups is None else groups
    return np.random.default_rng(seed).permutation(units.max() + 1)[units] % PARTS


def fit_to_size(
    learner: Learner, features: Features, y: Array, parts: Array, seeds: range
) -> list[Any]:
    """A model for each seed. Most corrections of a blend are small, so larger sizes are tried
    only where the smallest finds much to correct."""
    first = learner.fit(features, y, seeds[0])
    affordable = y.shape[1] <= FEW_LABELS or features.extra.size
    if affordable and learner.larger(1, len(y)) and len(np.unique(parts)) > 1:
        some = slice(None, None, -(-y.size // (4 * VALIDATION_CELLS)))
        seen, truth = features.take(some), y[some]
        left = _loss(seen, truth, learner.correct(first, seen))
        if left < (1 - PROMISING) * _loss(seen, truth, 0):
            best = _best_size(learner, features, y, parts, seeds[0])
            if best is not learner:
                return [best.fit(features, y, seed) for seed in seeds]
    return [first, *(learner.fit(features, y, seed) for seed in seeds[1:])]


def _best_size(learner: Learner, features: Features, y: Array, parts: Array, seed: int) -> Learner:
    held_out = (parts == np.unique(parts)[:, None])[: -(-VALIDATION_CELLS * PARTS // y.size)]

    def validation_loss(sized: Learner) -> float:
        total = 0.0
        for held in held_out:
            model, unseen = sized.fit(features.take(~held), y[~held], seed), features.take(held)
            total += _loss(unseen, y[held], sized.correct(model, unseen))
        return total

    best, least = learner, validation_loss(learner)
    if least > (1 - PROMISING) * sum(_loss(features.take(held), y[held], 0) for held in held_out):
        return learner
    for step in range(1, MOST_STEPS + 1):
        larger = learner.larger(step, len(y))
        if not larger or not (loss := validation_loss(larger)) < (1 - BETTER) * least:
            break
        best, least = larger, loss
    return best


def _loss(features: Features, y: Array, correction: Array | float) -> float:
    return features.objective(y).loss(features.target.activate(features.blend + correction))
