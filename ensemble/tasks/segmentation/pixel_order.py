"""Noticing run-length codes that run along the rows, where the recipe does not say so."""

from collections.abc import Callable

import numpy as np

from oof.arrays import Array
from oof.data import run_length
from oof.data.masks import Masks

MOST_IMAGES, MOST_PIXELS = 100, 200_000_000
CHANCE = 1e-4  # of a stop, at most, where the pictures say nothing about the order


def fit_rows_better(masks: Masks, picture: Callable[[int], Array]) -> bool:
    """Whether the masks' outlines follow their pictures' edges better when read along the rows."""
    from scipy.special import bdtrc

    pixels = masks.sizes.prod(axis=1)
    rows = np.flatnonzero((masks.areas > 0) & (masks.areas < pixels))
    rows = rows[:: max(len(rows) // MOST_IMAGES, 1)]
    wins = losses = 0
    for row in rows[np.cumsum(pixels[rows]) <= MOST_PIXELS]:
        grey = np.atleast_3d(picture(row)).mean(axis=2, dtype=np.float32)
        along_rows = run_length.decode(masks.codes[row], masks.sizes[row], "rows")
        gain = outline_contrast(grey, along_rows) - outline_contrast(grey, masks[row])
        wins, losses = wins + (gain > 0), losses + (gain < 0)
    return wins > 2 * losses and bdtrc(wins - 1, wins + losses, 0.5) < CHANCE


def outline_contrast(grey: Array, mask: Array) -> float:
    """The mean step in brightness across the outline, relative to any step in that direction."""
    steps = []
    for axis in (0, 1):
        every = np.abs(np.diff(grey, axis=axis))
        if every.any():
            steps.append(every[np.diff(mask, axis=axis)] / every.mean())
    across = np.concatenate([[], *steps])
    return float(across.mean()) if len(across) else 0.0
