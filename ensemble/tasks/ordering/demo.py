"""Simulated survey flights: sets of five aerial photos, one a day, of drawn ground.

Each place is flown over on five days, and its overlapping sets share those days. A day has a
random exposure and its own parked cars, which say nothing about time. The only trace of time is
a drift, far weaker than the exposure: shadows lengthen and plants grow.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import polars as pl
from PIL import Image

from oof.arrays import Array
from oof.data.files import write_sheet
from oof.data.ordering_sets import DAYS, ID

DAY_COUNT = 5
STRIDE = 0.55  # between neighbouring sets, in photo widths
SOIL, LEAF = np.array([(150, 130, 105), (60, 105, 55)], np.float32)


@dataclass(frozen=True)
class Flights:
    width: int = 288
    height: int = 216
    sets_per_place: int = 3
    drift: float = 1  # 0 leaves no trace of time

    def write(self, folder: Path, ids: range, seed: int, shuffled: bool) -> pl.DataFrame:
        """Write set<id>_<n>.jpeg, and return the days. Unless shuffled, n is the day."""
        folder.mkdir(parents=True, exist_ok=True)
        random, cells = np.random.default_rng(seed), []
        for id_, photos in zip(ids, self.sets(random), strict=False):
            days = random.permutation(DAY_COUNT) if shuffled else range(DAY_COUNT)
            for number, day in enumerate(days, 1):
                Image.fromarray(photos[day]).save(folder / f"set{id_}_{number}.jpeg", quality=90)
            cells.append(" ".join(str(day + 1) for day in days))
        return pl.DataFrame({ID: list(map(str, ids)), DAYS: cells})

    def sets(self, random: np.random.Generator) -> Iterator[list[Array]]:
        """The photos of each set by day, place after place without end."""
        while True:
            days = [exposed(ground, random) for ground in self.place(random)]
            for position in range(self.sets_per_place):
                centre = np.array([0.8 + STRIDE * position, 0.8]) * self.width
                yield [self._photo(ground, centre, random) for ground in days]

    def place(self, random: np.random.Generator) -> Iterator[Array]:
        """The ground on each day, before exposure."""
        across = 1.6 + STRIDE * (self.sets_per_place - 1)
        shape = (round(1.6 * self.width), round(across * self.width))
        soil = SOIL + 9 * np.dstack([_clouds(shape, (24, 64), random) for _ in range(3)])
        soil += 16 * _clouds(shape, (3, 6, 14, 40), random)[..., None]
        vigour, roofs = _clouds(shape, (7, 20), random), _boxes(shape, 1500, 6, 20, random)
        sun = np.exp(2j * np.pi * random.random())
        for day in range(DAY_COUNT):
            time = self.drift * (day - DAY_COUNT // 2)
            plants = np.clip(2 * (vigour - 0.8 + 0.012 * time), 0, 1)[..., None]
            reach = (3 + 0.08 * time) * sun
            cast = np.array([[1, 0, reach.real], [0, 1, reach.imag]])
            shade = cv2.warpAffine(roofs[..., 3] / np.float32(255), cast, shape[::-1])
            ground = (soil + plants * (LEAF - SOIL)) * (1 - 0.5 * shade[..., None])
            for layer in (roofs, _boxes(shape, 4000, 3, 7, random)):
                cv2.copyTo(layer[..., :3].astype(np.float32), layer[..., 3].copy(), ground)
            yield cv2.GaussianBlur(ground, (0, 0), 0.7)

    def _photo(self, ground: Array, centre: Array, random: np.random.Generator) -> Array:
        """Shifted, turned, scaled and a little tilted, with the sensor's noise."""
        corners = np.array([0, 1, 1, 0]) * self.width + 1j * np.array([0, 0, 1, 1]) * self.height
        move = random.uniform(0.88, 1.12) * np.exp(1j * random.uniform(-0.5, 0.5))
        seen = (corners - corners.mean()) * move
        source, target = (np.column_stack([z.real, z.imag]) for z in (seen, corners))
        source += centre + self.width * random.uniform(-0.04, 0.04, 2)
        source += self.width * random.uniform(-0.01, 0.01, (4, 2))
        view = cv2.getPerspectiveTransform(source.astype(np.float32), target.astype(np.float32))
        photo = cv2.warpPerspective(ground, view, (self.width, self.height))
        noise = 2 * random.standard_normal((self.height, self.width, 1), np.float32)
        return np.rint(photo + noise).clip(0, 255).astype(np.uint8)


def exposed(ground: Array, random: np.random.Generator) -> Array:
    """Under a random gain, tint, gamma and haze."""
    gain = (random.uniform(0.75, 1.15) * random.uniform(0.95, 1.05, 3)).astype(np.float32)
    curved = cv2.pow(np.maximum(ground / 255, 0), random.uniform(0.85, 1.15))
    return curved * (255 * gain) + random.uniform(-10, 10)


def write_data(folder: Path) -> None:
    Flights().write(folder / "train", range(1, 46), seed=1, shuffled=False)
    truth = Flights().write(folder / "test", range(46, 64), seed=2, shuffled=True)
    write_sheet(folder / "test_truth.csv", truth)
    in_order = pl.lit("1 2 3 4 5").alias(DAYS)
    write_sheet(folder / "sample_submission.csv", truth.with_columns(in_order))


def _clouds(shape: tuple[int, int], grains: tuple[int, ...], random: np.random.Generator) -> Array:
    """Smooth noise with features of these sizes, and a deviation of about 1."""
    layers = (
        random.standard_normal([side // grain + 2 for side in shape], np.float32)
        for grain in grains
    )
    total = np.zeros(shape, np.float32)
    for layer in layers:
        total += cv2.resize(layer, shape[::-1], interpolation=cv2.INTER_CUBIC)
    return total / len(grains) ** 0.5


def _boxes(
    shape: tuple[int, int], area: int, shortest: int, longest: int, random: np.random.Generator
) -> Array:
    """A layer of colour and opacity, with one turned rectangle for each `area` pixels."""
    layer = np.zeros((*shape, 4), np.uint8)
    for _ in range(shape[0] * shape[1] // area):
        centre, sides = random.random(2) * shape[::-1], random.uniform(shortest, longest, 2)
        corners = cv2.boxPoints((centre.tolist(), sides.tolist(), random.uniform(0, 90)))
        colour = random.uniform(60, 200) + random.uniform(-20, 20, 3)
        cv2.fillConvexPoly(layer, np.rint(corners).astype(np.int32), (*colour.tolist(), 255))
    return layer
