"""Which images of overlapping sets were taken on the same day."""

from collections import Counter
from collections.abc import Sequence
from itertools import product

import numpy as np

from oof.arrays import Array
from oof.matching.keypoints import Keypoints
from oof.matching.registration import register
from oof.threads import Each

FEWEST_INLIERS, LARGEST_ERROR = 25, 10
LEAST_QUALITY = 1 / 3  # half again as strong as any rival


def find_twins(
    images: Sequence[Keypoints],
    size: int,
    likely: Sequence[tuple[int, int, bool]],
    most: int,
    each: Each,
) -> tuple[Array, Array]:
    """Pairs of images and their quality. `likely` lists pairs across sets, the likeliest first."""
    leads: dict[tuple[int, int], tuple[int, int]] = {}
    taken: Counter[int] = Counter()
    for a, b, _ in likely:
        sets = (a // size, b // size)
        if sets not in leads and min(taken[one] for one in sets) < most:
            leads[sets] = (a, b)
            taken.update(sets)

    def twins(sets: tuple[int, int]) -> list[tuple[int, int, float]]:
        a, b = leads[sets]
        if register(images[a], images[b]) is None:
            return []
        left, right = (range(one * size, (one + 1) * size) for one in sets)
        inliers, errors = np.zeros((size, size)), np.full((size, size), np.inf)
        for i, j in product(range(size), repeat=2):
            if found := register(images[left[i]], images[right[j]]):
                inliers[i, j], errors[i, j] = len(found.inliers), found.overlap.error
        quality = twin_quality(inliers, errors)
        return [(left[i], right[j], quality[i, j]) for i, j in np.argwhere(quality)]

    table = np.array([twin for found in each(twins, leads) for twin in found]).reshape(-1, 3)
    return table[:, :2].astype(np.intp), table[:, 2]


def twin_quality(inliers: Array, errors: Array) -> Array:
    """How far each match of two sets' images outdoes the others in its row and column; or 0."""
    strength = np.sqrt(inliers) / (errors + 0.5)
    quality = np.zeros(strength.shape)
    for i, j in np.argwhere((inliers >= FEWEST_INLIERS) & (errors <= LARGEST_ERROR)):
        rival = max(np.delete(strength[i], j).max(), np.delete(strength[:, j], i).max())
        quality[i, j] = 1 - rival / strength[i, j]
    return np.where(quality >= LEAST_QUALITY, quality, 0)
