"""The few pairs worth registering, found through one index of all images' descriptors."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from oof.arrays import Array
from oof.matching.keypoints import Keypoints
from oof.threads import Each

DIMENSIONS = 16  # principal components; a k-d tree gains nothing from more
SLACK = 14  # how roughly the tree is searched; a true pair needs only a few of its matches
NEIGHBOURS = 8  # of each descriptor
MIRRORED = 100  # keypoints
FEWEST_VOTES = 3
PARTNERS = 12  # the most that one image proposes
TURNS, ZOOMS, SHIFTS = 12, 8, 16  # bins of the move that a match implies


class Index:
    def __init__(self, images: Sequence[Keypoints]) -> None:
        self.image = np.repeat(np.arange(len(images)), [len(image) for image in images])
        self.places = np.vstack([_places(image) for image in images])
        stride = max(len(self.image) // 20_000, 1)
        sample = np.vstack([image.descriptors[::stride] for image in images]).astype(float)
        self.axes = np.linalg.eigh(np.cov(sample.T))[1][:, -DIMENSIONS:].astype(np.float32)
        vectors = np.vstack([image.descriptors @ self.axes for image in images], dtype=float)
        self.tree = KDTree(vectors, leafsize=32, balanced_tree=False)

    def votes(self, query: Keypoints) -> tuple[Array, Array]:
        """Images, and for each the most matches that agree on how the query lies on it."""
        if not len(query):
            return np.empty(0, int), np.empty(0, int)
        found = self.tree.query(query.descriptors @ self.axes, NEIGHBOURS, eps=SLACK)[1]
        own, own_arrow = _places(query).T[..., None]
        other, other_arrow = np.moveaxis(self.places[found], -1, 0)
        move = other_arrow / own_arrow
        centre = other - own * move
        bins = (
            self.image[found],
            np.rint(np.angle(move) * TURNS / (2 * np.pi)),
            np.rint(np.log2(abs(move))),
            np.rint(4 * centre.real),
            np.rint(4 * centre.imag),
        )
        sizes = (self.image[-1] + 1, TURNS, ZOOMS, SHIFTS, SHIFTS)
        codes = np.ravel_multi_index([part.astype(np.intp) for part in bins], sizes, mode="wrap")
        codes, counts = np.unique(codes, return_counts=True)
        images, starts = np.unique(codes // np.prod(sizes[1:]), return_index=True)
        return images, np.maximum.reduceat(counts, starts)


def candidates(
    images: Sequence[Keypoints], owners: Array, each: Each = map, mirrors: bool = False
) -> list[tuple[int, int, bool]]:
    """Pairs of images with different owners, likeliest first, and whether one is flipped."""
    if sum(map(len, images)) <= NEIGHBOURS:
        return []
    index = Index(images)

    def proposals(query: int) -> list[tuple[int, int, int, bool]]:
        views, found = {False: images[query]}, []
        if mirrors:  # a flipped copy shares most of its ground, so a few keypoints find it
            views[True] = images[query].strongest(MIRRORED).mirrored()
        for flipped, view in views.items():
            others, votes = index.votes(view)
            likely = (votes >= FEWEST_VOTES) & (owners[others] != owners[query])
            for other, count in zip(others[likely].tolist(), votes[likely].tolist(), strict=True):
                found.append((-count, min(query, other), max(query, other), flipped))
        return sorted(found)[:PARTNERS]

    ranked = sorted(pair for pairs in each(proposals, range(len(images))) for pair in pairs)
    return list(dict.fromkeys(pair[1:] for pair in ranked))


def _places(image: Keypoints) -> Array:
    """Each keypoint's offset from the centre and its arrow, as complex numbers in image sides."""
    x, y = (image.xy - np.divide(image.shape[::-1], 2)).T
    places = np.column_stack([x + 1j * y, image.size * np.exp(1j * image.angle)])
    return (places / max(image.shape)).astype(np.complex64)
