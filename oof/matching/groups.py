"""Groups of images that overlap, directly or through others."""

from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from oof.arrays import Array
from oof.data.names import encode
from oof.matching.index import candidates
from oof.matching.keypoints import Keypoints, at_working_size, describe, read_picture
from oof.matching.registration import register
from oof.matching.threads import parallel_map
from oof.progress import bar
from oof.threads import Each

LINK_SIZE = 1024
BATCH = 32  # pairs registered between two looks at what is joined already


def overlap_groups(
    paths: Sequence[Path], jobs: int | None = None, owners: Array | None = None
) -> Array:
    """A group number for each image, counted from 0 in order of first appearance.

    Images that overlap or are near-duplicates share a group, even if turned, scaled or flipped.
    So do images with the same number in `owners`.
    """
    owners = np.arange(len(paths)) if owners is None else owners
    with parallel_map(jobs) as each:
        described = zip(bar(paths, "Finding keypoints"), each(describe_file, paths), strict=True)
        images = [image for _, image in described]
        return join(images, candidates(images, owners, each, mirrors=True), owners, each)


def link_keypoints(shape: tuple[int, ...]) -> int:
    """How many keypoints of an image take part in linking: one per 128 pixels, within limits."""
    return min(max(shape[0] * shape[1] // 128, 500), 2000)


def describe_file(path: Path) -> Keypoints:
    picture = at_working_size(read_picture(path), LINK_SIZE)
    return describe(picture, link_keypoints(picture.shape))


def join(
    images: Sequence[Keypoints],
    pairs: Iterable[tuple[int, int, bool]],
    owners: Array,
    each: Each = map,
) -> Array:
    """The connected components of the pairs that register. A pair inside one is not tried."""
    owner = owners.tolist()
    joined = DisjointSet(owner)

    def overlaps(pair: tuple[int, int, bool]) -> bool:
        a, b, flipped = pair
        return register(images[a].mirrored() if flipped else images[a], images[b]) is not None

    apart = (pair for pair in pairs if not joined.connected(owner[pair[0]], owner[pair[1]]))
    while batch := list(islice(apart, BATCH)):
        for (a, b, _), linked in zip(batch, each(overlaps, batch), strict=True):
            if linked:
                joined.merge(owner[a], owner[b])
    return encode(joined[one] for one in owner)


def merged(groups: Array, others: Array) -> Array:
    """The groups, with any two that share one of the `others` made one."""
    joined, one_of = DisjointSet(groups), dict(zip(others, groups, strict=True))
    for group, other in zip(groups, others, strict=True):
        joined.merge(group, one_of[other])
    return encode(joined[group] for group in groups)
