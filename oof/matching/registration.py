"""The homography between two images, if they show the same ground."""

from dataclasses import dataclass

import cv2
import numpy as np

from oof.arrays import Array
from oof.matching.keypoints import UNIT, Keypoints, project
from oof.matching.overlap import Overlap, jacobian, measure

RATIO = 0.85  # a distinct match is this much nearer than the runner-up
TOLERANCE = 3.0  # pixels
FEWEST_INLIERS = 12
LEAST_SHARE = 0.05
LEAST_SPREAD = 0.15
# A logo is stamped on without being turned, so such a match must show more.
LEAST_STAMPED_SPREAD = 0.4
ATTEMPTS = 3  # each sets aside the matches of a logo
BLOCK = 256  # descriptors compared at a time, so that their distances stay in the cache


@dataclass(frozen=True)
class Registration:
    homography: Array  # from the first image's pixels to the second's
    inliers: Array  # (inliers, 2): a keypoint of each image
    overlap: Overlap


def register(a: Keypoints, b: Keypoints, one_camera: bool = False) -> Registration | None:
    """None unless the match spreads over the overlap. Photos from `one_camera` have any logo
    in the same spot, so a match that moves needs no more than the usual spread."""
    if min(len(a), len(b)) < FEWEST_INLIERS:
        return None
    matches, distinct = nearest(a.descriptors, b.descriptors)
    source, target = a.xy[matches[:, 0]], b.xy[matches[:, 1]]
    for _ in range(ATTEMPTS):
        homography, fits = _consensus(source, target, distinct)
        # SIFT gives a point twice if it has two directions.
        if homography is None or len(np.unique(source[fits], axis=0)) < FEWEST_INLIERS:
            return None
        if _is_a_view(jacobian(homography, source[fits].mean(axis=0))):
            overlap = measure(a, b, homography, source[fits])
            stamped = _may_be_stamped(source[fits], target[fits], one_camera)
            least = LEAST_STAMPED_SPREAD if stamped else LEAST_SPREAD
            if overlap.share >= LEAST_SHARE and overlap.spread >= least:
                return Registration(homography, matches[fits], overlap)
        matches, distinct, source, target = (x[~fits] for x in (matches, distinct, source, target))
    return None


def nearest(a: Array, b: Array) -> tuple[Array, Array]:
    """One-to-one pairs of nearest descriptors, the most distinct first, and which pass the ratio
    test. A matrix product finds them exactly, several times faster than OpenCV's matcher."""
    left, right = a.astype(np.float32), b.astype(np.float32)
    halves = np.square(right).sum(axis=1) / 2
    partner, closeness = np.empty(len(a), np.intp), np.empty((2, len(a)), np.float32)
    for start in range(0, len(a), BLOCK):
        block = slice(start, start + BLOCK)
        scores = left[block] @ right.T
        scores -= halves
        rows, partner[block] = np.arange(len(scores)), scores.argmax(axis=1)
        closeness[0, block] = scores[rows, partner[block]]
        scores[rows, partner[block]] = -(UNIT**2)
        closeness[1, block] = scores.max(axis=1)
    best, second = np.square(left).sum(axis=1) - 2 * closeness + 1
    order = np.argsort(best / second, kind="stable")
    kept = order[np.sort(np.unique(partner[order], return_index=True)[1])]
    return np.column_stack([kept, partner[kept]]), (best < RATIO**2 * second)[kept]


def _consensus(source: Array, target: Array, distinct: Array) -> tuple[Array | None, Array]:
    """The homography that most matches fit, and which they are. Distinct matches propose it."""
    best, fits = None, np.zeros(len(source), bool)
    if distinct.sum() < FEWEST_INLIERS // 2:
        return best, fits
    proposed = source[distinct], target[distinct]
    # A similarity needs two right matches where a homography needs four, so it survives more
    # wrong ones. The homography is for views from the side.
    similar = cv2.estimateAffinePartial2D(*proposed, None, cv2.RANSAC, 2 * TOLERANCE, 1000)[0]
    general = cv2.findHomography(*proposed, cv2.USAC_MAGSAC, TOLERANCE, None, 2000, 0.999)[0]
    for start in (None if similar is None else np.vstack([similar, [0, 0, 1]]), general):
        homography, fitting = _grown(start, source, target)
        if fitting.sum() > fits.sum():
            best, fits = homography, fitting
    return best, fits


def _grown(homography: Array | None, source: Array, target: Array) -> tuple[Array | None, Array]:
    """Refit on all matches that lie near the homography, distinct or not."""

    def within(homography: Array | None, reach: float) -> Array:
        if homography is None:
            return np.zeros(len(source), bool)
        return np.hypot(*(project(homography, source) - target).T) < reach * TOLERANCE

    for reach in (2, 2, 1, 1):
        near = within(homography, reach)
        if near.sum() < 2 * FEWEST_INLIERS // 3:
            return None, within(None, 0)
        homography = cv2.findHomography(source[near], target[near])[0]
    return homography, within(homography, 1)


def _is_a_view(local: Array) -> bool:
    """Not flipped, flattened, or zoomed beyond what keypoints can match."""
    if not np.linalg.det(local) > 0:
        return False
    most, least = np.linalg.svd(local, compute_uv=False)
    return bool(most < 5 * least and most < 10 and least > 0.1)


def _may_be_stamped(source: Array, target: Array, one_camera: bool) -> bool:
    """From the points, since a line of lettering does not pin down a homography."""
    if one_camera:
        return bool(np.median(np.hypot(*(target - source).T)) < TOLERANCE)
    a, b = ((side - side.mean(axis=0)) @ np.array([1, 1j]) for side in (source, target))
    return bool(abs(np.angle(np.vdot(a, b))) < np.radians(2))
