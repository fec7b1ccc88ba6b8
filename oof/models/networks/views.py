"""Flips, quarter turns and crops of pictures."""

import numpy as np

from oof.arrays import Array

MIRROR, UPSIDE_DOWN, TRANSPOSE = 1, 2, 4  # a view is a sum of these
VIEWS: dict[str, tuple[int, ...]] = {
    "none": (0,),
    "hflip": (0, MIRROR),
    "vflip": (0, UPSIDE_DOWN),
    "flips": tuple(range(4)),
    "d4": tuple(range(8)),
}


def show(picture: Array, view: int) -> Array:
    """One view of a picture of (height, width, bands)."""
    if view & MIRROR:
        picture = picture[:, ::-1]
    if view & UPSIDE_DOWN:
        picture = picture[::-1]
    return picture.swapaxes(0, 1) if view & TRANSPOSE else picture


def random_box(
    height: int, width: int, least_area: float, rng: np.random.Generator
) -> tuple[float, float, float, float]:
    """Left, top, right and bottom of a crop that keeps at least this share of the area."""
    area = rng.uniform(least_area, 1)
    across = area ** rng.uniform(0.25, 0.75)  # splits the loss between width and height
    down = area / across
    left, top = rng.uniform(0, 1 - across), rng.uniform(0, max(1 - down, 0))
    return left * width, top * height, min(left + across, 1) * width, min(top + down, 1) * height
