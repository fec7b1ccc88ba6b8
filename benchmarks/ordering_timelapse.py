"""Linking and ordering on real time-lapses, cut into overlapping tiles of five dates each.

    OUTFOLD_DATA=... python benchmarks/ordering_timelapse.py [--tile 512] [--same-pixels]

A set is five upright crops around one spot of the ground, so each keeps its date's own turn and
scale. The spot is found in each date by registering the whole views. With --same-pixels a set is
the same box of each view instead, whatever ground that shows, and corner sets hold the logo.
"""

import argparse
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from common import data_folder
from PIL import Image

from ensemble.commands.actions import update
from ensemble.commands.opening import open_job
from ensemble.pipeline.options import Options
from oof.matching.keypoints import describe, project, read_picture
from oof.matching.registration import register
from oof.metrics.ordering import SET_SPEARMAN

RECIPE = """
data = {task = "ordering", labels = "train"}
folds = {k = 3, file = "places.csv"}
base = {patches = {}, context = {context = true}, mlp = {pairs = "mlp"}}
match = {keypoints = 2000, patches = 64}
"""


def tiles(place: Path, side: int, same_pixels: bool) -> Iterator[list[np.ndarray]]:
    """Sets from the five middle dates, half a tile apart or less."""
    dated = sorted(place.iterdir(), key=lambda path: [int(n) for n in path.stem.split("_")[::-1]])
    views = [read_picture(path) for path in dated[(len(dated) - 5) // 2 :][:5]]
    moves = [np.eye(3)] * 5
    if not same_pixels:
        described = [describe(view) for view in views]
        moves = [register(described[2], image, one_camera=True).homography for image in described]
    room = np.array(views[0].shape[1::-1]) - side
    for corner in product(*(np.linspace(0, end, -(-2 * end // side) + 1) for end in room)):
        ideal = np.array([project(move, np.add(corner, side / 2)) - side / 2 for move in moves])
        corners = np.rint(ideal.clip(0, room)).astype(int)
        if abs(corners - ideal).max() <= side / 4:  # else some date does not cover the spot
            yield [v[y : y + side, x : x + side] for v, (x, y) in zip(views, corners, strict=True)]


def main(tile: int, same_pixels: bool, folder: Path) -> None:
    (folder / "train").mkdir()
    place_of = {}
    for place in sorted((data_folder() / "timelapse").iterdir()):
        for photos in tiles(place, tile, same_pixels):
            place_of[id_ := str(len(place_of))] = place.name
            for day, photo in enumerate(photos, 1):
                Image.fromarray(photo).save(folder / f"train/set{id_}_{day}.jpeg", quality=95)
    rows = "".join(f"{id_},{place}\n" for id_, place in place_of.items())
    (folder / "places.csv").write_text(f"id,fold\n{rows}")  # each place is held out in turn
    (folder / "recipe.toml").write_text(RECIPE)
    update(job := open_job(Options(folder / "recipe.toml")))  # it refuses groups that span folds

    survey, places = job.contest.survey, np.array([place_of[id_] for id_ in job.data.truth.ids])
    for place in np.unique(places):
        own = places == place
        sizes = sorted(np.unique(survey.groups[own], return_counts=True)[1].tolist(), reverse=True)
        print(
            f"{place}: {own.sum()} sets in groups of {sizes}, "
            f"{np.isin(survey.groups[own], survey.groups[~own]).sum()} merged with another place, "
            f"{own[survey.sets].sum()} of {10 * own.sum()} pairs register, Spearman "
            f"{SET_SPEARMAN(job.data.truth.y[own], job.held_out()[own]):.2f}"
        )
    right = np.ptp(survey.twins % 5, axis=1) == 0
    print(f"{len(survey.pairs) / (10 * len(places)):.0%} of pairs register")
    print(f"{right.sum()} of {len(right)} twins are from the same date\n{job.board()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tile", type=int, default=512)
    parser.add_argument("--same-pixels", action="store_true")
    with tempfile.TemporaryDirectory() as scratch:
        main(**vars(parser.parse_args()), folder=Path(scratch))
