"""Whether a mask is empty, as a binary problem for the same stackers that tables use."""

from collections.abc import Iterable, Sequence

import numpy as np

from ensemble.stacking.inputs import Inputs
from oof.arrays import Array
from oof.tables.masks import TOP, mix

LEAST_ROWS = 10  # of empty masks, and of others, for there to be something to learn


def can_learn(areas: Array) -> bool:
    return bool(np.bincount(areas > 0, minlength=2).min() >= LEAST_ROWS)


def emptiness_inputs(images: Iterable[Sequence[Array]], metadata: Array) -> Inputs:
    """Each model's highest probability stands for its table. The learners also see each model's
    area, the shape of their mean mask, and the metadata."""
    peaks, figures = [], []
    for masks in images:
        peaks.append([mask.max() for mask in masks])
        figures.append([*(_size(mask > TOP / 2) for mask in masks), *statistics(mix(masks))])
    values = np.clip(np.array(peaks, np.float32).T[..., None], 0.5, TOP - 0.5) / TOP
    return Inputs(values, np.hstack([figures, metadata]).astype(np.float32))


def statistics(levels: Array) -> list[float]:
    """Figures of about unit size that tell a false alarm from a real object."""
    on = levels > TOP / 2
    area = max(int(on.sum()), 1)
    across, down = int((on[:, 1:] != on[:, :-1]).sum()), int((on[1:] != on[:-1]).sum())
    frame = np.concatenate([on[0], on[-1], on[:, 0], on[:, -1]])
    return [
        *(_size(levels > TOP * share) for share in (0.25, 0.5, 0.75)),
        np.log(levels.mean() + 0.01) / 3,
        levels[on].sum() / area / TOP,  # confidence
        np.log1p((across + down) / np.sqrt(area)),  # raggedness
        across / max(across + down, 1),  # the direction of the outline
        frame.mean(),
    ]


def _size(on: Array) -> float:
    return np.log((np.count_nonzero(on) + 1) / on.size) / 3 + 1
