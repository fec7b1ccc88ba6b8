"""Register the pairs of each set, cut their patches, and link the sets that overlap."""

import logging
from collections.abc import Sequence
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from oof.arrays import Array
from oof.errors import some
from oof.matching.groups import join, link_keypoints
from oof.matching.index import candidates
from oof.matching.keypoints import Keypoints, at_working_size, describe, read_picture
from oof.matching.registration import Registration, register
from oof.matching.threads import parallel_map
from oof.models.pairs.neighbours import find_twins
from oof.models.pairs.patches import SIDE, cut_patches, smoothed, spaced
from oof.models.pairs.settings import MatchSettings
from oof.models.pairs.survey import Survey
from oof.progress import bar
from oof.store import digest_files

POINTS = 12  # matches kept to be drawn
CONTEXT = 13  # columns
log = logging.getLogger("outfold")


class Pair(NamedTuple):
    patches: Array
    context: Array
    points: Array


def survey_sets(
    sets: Sequence[Sequence[Path]], settings: MatchSettings, jobs: int | None = None
) -> Survey:
    size, paths = len(sets[0]), [path for files in sets for path in files]
    with parallel_map(jobs) as each:
        # In training an image's number is its day, so all is done in the order of content.
        order = _by_content(np.reshape(list(each(lambda p: digest_files([p]), paths)), (-1, size)))
        shuffled = [[paths[image] for image in row] for row in order]
        surveyed = each(partial(_survey_set, settings=settings), shuffled)
        images: list[Keypoints] = []
        found: list[Pair | None] = []
        for _, (described, pairs) in zip(bar(sets, "Registering sets"), surveyed, strict=True):
            images += described
            found += pairs
        owners = np.arange(len(images)) // size
        likely = candidates(images, owners, each)
        groups = join(images, likely, owners, each)
        near = [pair for pair in likely if groups[pair[0]] == groups[pair[1]]]
        twins, quality = find_twins(images, size, near, settings.neighbours, each)

    tried = order[:, list(combinations(range(size), 2))].reshape(-1, 2)
    registered = np.array([pair is not None for pair in found])
    if not registered.all():
        names = (f"{paths[a].name} + {paths[b].name}" for a, b in np.sort(tried[~registered]))
        log.warning(
            f"{(~registered).sum():,} of {len(tried):,} pairs do not register, and are left out: "
            + some(names, 3)
        )
    kept, precedence = list(filter(None, found)), np.argsort(order.ravel()).reshape(-1, size)
    patch_shape = (-1, settings.patches, 2, SIDE, SIDE, 3)
    return Survey(
        precedence=precedence,
        groups=groups[precedence[:, 0]],
        pairs=tried[registered],
        unregistered=tried[~registered],
        patches=np.array([pair.patches for pair in kept], np.uint8).reshape(patch_shape),
        context=np.array([pair.context for pair in kept], np.float32).reshape(-1, 2, CONTEXT),
        points=np.array([pair.points for pair in kept], np.float32).reshape(-1, POINTS, 2, 2),
        twins=order.ravel()[twins],
        quality=quality,
    )


def _by_content(digests: Array) -> Array:
    """The images' numbers, with the sets and the images of each sorted by their hashes."""
    numbers = np.arange(digests.size).reshape(digests.shape)
    order = np.take_along_axis(numbers, np.argsort(digests, axis=1, kind="stable"), axis=1)
    return order[np.lexsort(digests.ravel()[order].T)]


def _survey_set(
    paths: Sequence[Path], settings: MatchSettings
) -> tuple[list[Keypoints], list[Pair | None]]:
    """The keypoints that linking needs, and every pair of the set."""
    pictures = [at_working_size(read_picture(path), settings.size) for path in paths]
    images = [describe(picture, settings.keypoints) for picture in pictures]
    smooth = list(map(smoothed, pictures))

    def pair(i: int, j: int) -> Pair | None:
        a, b = images[i], images[j]
        if (found := register(a, b, one_camera=True)) is None:
            return None
        patches, exposure = cut_patches((smooth[i], smooth[j]), a, found, settings.patches)
        shown = spaced(found.inliers, POINTS)
        points = [side.xy[at] / side.shape[::-1] for side, at in zip((a, b), shown.T, strict=True)]
        return Pair(patches, _context(a, b, found, exposure), np.stack(points, axis=1))

    pairs = [pair(i, j) for i, j in combinations(range(len(paths)), 2)]
    return [image.strongest(link_keypoints(image.shape)) for image in images], pairs


def _context(a: Keypoints, b: Keypoints, found: Registration, exposure: Array) -> Array:
    """From the first image to the second, and back. Lengths are in image sides."""
    to_a, to_b = (np.diag([max(side.shape)] * 2 + [1]) for side in (a, b))
    forward = np.linalg.inv(to_b) @ found.homography @ to_a
    shared = [np.log(len(found.inliers)), found.overlap.error]
    return np.array(
        [
            [*(homography / homography[2, 2]).ravel()[:8], *shared, *(sign * exposure)]
            for homography, sign in ((forward, 1), (np.linalg.inv(forward), -1))
        ]
    )
