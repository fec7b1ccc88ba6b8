"""Simulated pictures for the segmentation demo: find the discs, and leave the squares alone."""

from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

from oof.arrays import Array
from oof.data import run_length

SIZE = (28, 36)
DEEPEST = 1000


def write_data(folder: Path, train: int = 600, test: int = 200, seed: int = 0) -> None:
    rng = np.random.default_rng(seed)
    depths = {}
    for part, count, labels in (("train", train, "train.csv"), ("test", test, "test_truth.csv")):
        (folder / part).mkdir(exist_ok=True)
        codes = {}
        for id_ in (f"{part}_{number:04}" for number in range(count)):
            depths[id_] = int(rng.integers(DEEPEST))
            picture, mask = scene(depths[id_] / DEEPEST, rng)
            Image.fromarray(picture).save(folder / part / f"{id_}.png")
            codes[id_] = run_length.encode(mask) or None
        _write(folder / labels, "rle_mask", codes)
    _write(folder / "sample_submission.csv", "rle_mask", dict.fromkeys(codes, "1 1"))
    _write(folder / "depths.csv", "z", depths)


def scene(depth: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """A noisy picture and its mask. Discs are rare near the surface and common deep down."""
    y, x = np.indices(SIZE)
    picture = rng.uniform(70, 110) + rng.normal(0, 0.6) * (x - SIZE[1] / 2) + np.zeros(SIZE)
    mask = np.zeros(SIZE, bool)
    squares, discs = rng.integers(3), rng.binomial(2, 0.05 + 0.75 * depth)
    for is_disc in [False] * squares + [True] * discs:
        down, across = abs(y - rng.uniform(2, SIZE[0] - 2)), abs(x - rng.uniform(2, SIZE[1] - 2))
        if is_disc:
            inside = np.hypot(down, across) < rng.uniform(5, 10)
            mask |= inside
        else:
            inside = np.maximum(down, across) < rng.uniform(2, 4.5)
        picture[inside] = rng.uniform(145, 190)
    return np.clip(picture + rng.normal(0, 22, SIZE), 0, 255).astype(np.uint8), mask


def _write(path: Path, column: str, cells: dict) -> None:
    pl.DataFrame({"id": list(cells), column: list(cells.values())}).write_csv(path)
