"""Pairs of patches as rows of numbers."""

import numpy as np

from oof.arrays import Array

# Brightness, green against red and blue, and red against blue.
OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [-0.5, 1, -0.5], [0.5, 0, -0.5]], np.float32)


def patch_features(patches: Array) -> Array:
    """From (rows, 2, side, side, 3). The two patches are given as their mean and difference,
    since trees subtract poorly, and with summaries that do not depend on where a change lies."""
    rows, side = len(patches), patches.shape[2]
    colours = patches.reshape(-1, 3).astype(np.float32) @ OPPONENTS.T
    a, b = np.ascontiguousarray(colours.reshape(rows, 2, side, side, 3).transpose(1, 0, 4, 2, 3))
    both, change = (a + b) / 2, b - a
    level, contrast = _mean(both), _spread(both)
    shape = (both - level[..., None, None]) / contrast[..., None, None]
    middle = np.s_[..., side // 3 : -side // 3, side // 3 : -side // 3]
    dark, bright = np.maximum(-shape[:, :1], 0), np.maximum(shape[:, :1], 0)
    summaries = [
        level,
        contrast,
        _mean(change),
        _spread(change),
        _mean(change[middle]),
        np.cbrt(_mean(change * change * change)),
        change.max(axis=(-2, -1)) + change.min(axis=(-2, -1)),
        _mean(change * dark),
        _mean(change * bright),
        _mean(change * shape * shape),
        np.log(_spread(b) / _spread(a)),
        np.log(_roughness(b) / _roughness(a)),
    ]
    return np.hstack([*summaries, *(x[:, 0].reshape(rows, -1) for x in (shape, change))])


def _mean(patches: Array) -> Array:
    return patches.mean(axis=(-2, -1))


def _spread(patches: Array) -> Array:
    return patches.std(axis=(-2, -1)) + 0.5


def _roughness(patches: Array) -> Array:
    return _mean(abs(np.diff(patches, axis=-2))) + _mean(abs(np.diff(patches, axis=-1))) + 0.5
