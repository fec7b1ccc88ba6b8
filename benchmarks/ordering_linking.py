"""Linking through the index, against registering all pairs, on simulated photos.

    python benchmarks/ordering_linking.py [--images 500] [--sample PAIRS]

Every photo stands alone: nothing tells either side which are of one set. Both use the same
keypoints, registration and cores. All pairs are tried unflipped only, while the index looks
for flipped copies too. --sample times that many random pairs instead of all.
"""

import argparse
import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np
from common import timed
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ensemble.tasks.ordering.demo import Flights
from oof.folds.registry import same_partition
from oof.matching import overlap_groups
from oof.matching.groups import describe_file
from oof.matching.registration import register
from oof.matching.threads import parallel_map


def main(images: int, sample: int | None, folder: Path) -> None:
    flights, sets = Flights(), images // 5
    flights.write(folder, range(sets), seed=3, shuffled=True)
    paths = [folder / f"set{id_}_{n}.jpeg" for id_ in range(sets) for n in range(1, 6)]
    places = np.arange(len(paths)) // (5 * flights.sets_per_place)
    for count in (images // 4, images // 2, images):
        linking, groups = timed(lambda count=count: overlap_groups(paths[:count]))
        print(
            f"{count} images: {linking:.1f} s, {1000 * linking / count:.0f} ms each, "
            f"{groups.max() + 1} groups, the true ones: {same_partition(groups, places[:count])}",
            flush=True,
        )

    pairs = np.array(list(combinations(range(len(paths)), 2)))
    tried = np.random.default_rng(0).permutation(pairs)[:sample]
    with parallel_map(None) as each:
        finding, described = timed(lambda: list(each(describe_file, paths)))

        def overlapping(chunk: np.ndarray) -> list[bool]:
            return [register(described[a], described[b]) is not None for a, b in chunk]

        matching, linked = timed(
            lambda: np.hstack(list(each(overlapping, np.array_split(tried, 200))))
        )
    matching *= len(pairs) / len(tried)
    print(f"Keypoints alone: {finding:.1f} s; all pairs: {matching:.0f} s, from {len(tried):,}")
    print(
        f"{(finding + matching) / linking:.1f} times faster from the files, "
        f"{matching / (linking - finding):.1f} times from the keypoints"
    )
    if len(tried) == len(pairs):
        graph = coo_array((np.ones(linked.sum()), tried[linked].T), (len(paths), len(paths)))
        print("The same groups:", same_partition(groups, connected_components(graph, False)[1]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=500)
    parser.add_argument("--sample", type=int)
    with tempfile.TemporaryDirectory() as scratch:
        main(**vars(parser.parse_args()), folder=Path(scratch))
