"""Which of the default learners can matter. The others are not worth a large job's time."""

import logging
from collections.abc import Mapping

import numpy as np

from oof.arrays import Array
from oof.errors import some
from oof.learners.objective import Objective
from oof.targets import Truth

MANY_LABELS, FEW_ROWS = 100, 50
TRIAL_CELLS = 250_000  # from here, one fold is evidence enough
WORTH = 0.002  # the share of the loss that one more learner must remove
log = logging.getLogger("outfold")


def is_screened(y: Array) -> bool:
    """Whether the job is large enough for any learner to be left out."""
    return y.shape[1] >= MANY_LABELS or needs_trial(y)


def too_few_rows(truth: Truth, metadata: Array) -> bool:
    """Whether there are many labels, with too few rows each for a model of their own."""
    labels = truth.y.shape[1]
    if labels < MANY_LABELS or metadata.size or not truth.target.probabilistic:
        return False
    return bool(truth.y.sum() < FEW_ROWS * labels)


def needs_trial(y: Array) -> bool:
    return y.size >= TRIAL_CELLS


def trial_survivors(
    objective: Objective, blend: Array, corrections: Mapping[str, Array]
) -> list[str]:
    """The best learner on these held-out rows, and each that improves on the average so far."""

    def loss(correction: Array | float) -> float:
        return objective.loss(objective.target.activate(blend + correction))

    kept: list[str] = []
    least = loss(0)
    for name in sorted(corrections, key=lambda name: loss(corrections[name])):
        average = np.mean([corrections[each] for each in (*kept, name)], axis=0)
        # The mix can give a learner less than an equal say.
        previous = np.mean([corrections[each] for each in kept], axis=0) if kept else 0
        together = min(loss(average), loss((average + previous) / 2))
        if together < (1 - WORTH) * least:
            kept, least = [*kept, name], together
    if dropped := [name for name in corrections if name not in kept]:
        log.info(
            f"Leaving out {some(dropped)}, which added nothing on the first fold; "
            "[stack] learners fits all that it lists"
        )
    return [name for name in corrections if name in kept]
