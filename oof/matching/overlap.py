"""How well two images agree where a homography lays one on the other."""

from dataclasses import dataclass

import cv2
import numpy as np

from oof.arrays import Array
from oof.matching.keypoints import Keypoints, project, rescaling

WINDOWS = 12  # across the overlap
CORRELATED = 0.55  # of the fine detail in a window


@dataclass(frozen=True)
class Overlap:
    share: float  # of the image that is covered more
    spread: float  # the share of the overlap that is near an inlier, or alike in its detail
    error: float  # the mean absolute difference, in grey levels


def measure(a: Keypoints, b: Keypoints, homography: Array, inliers: Array) -> Overlap:
    """`inliers` are points of `a`. The thumbnails are compared at the coarser one's scale."""
    to_a, to_b = (rescaling(side.shape, side.thumbnail.shape) for side in (a, b))
    onto, points = to_b @ homography @ np.linalg.inv(to_a), project(to_a, inliers)
    zoom = np.sqrt(abs(np.linalg.det(jacobian(onto, points.mean(axis=0)))))
    coarse, fine = a.thumbnail.astype(np.float32), b.thumbnail.astype(np.float32)
    if zoom < 1:
        points, onto = project(onto, points), np.linalg.inv(onto)
        coarse, fine, zoom = fine, coarse, 1 / zoom

    def laid(image: Array, border: int) -> Array:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(image, onto, coarse.shape[::-1], None, flags, border)

    inside = laid(np.ones_like(fine), cv2.BORDER_CONSTANT) > 0.99
    if not (area := int(inside.sum())):
        return Overlap(0, 0, 0)
    share = min(max(area / coarse.size, area * zoom**2 / fine.size), 1)
    coarse, fine = _blurred(coarse, 0.7), laid(_blurred(fine, 0.7 * zoom), cv2.BORDER_REPLICATE)

    window = max(round(np.sqrt(area) / WINDOWS), 7) | 1
    marks = np.zeros(coarse.shape, np.uint8)
    x, y = np.rint(points).astype(int).clip(0, np.array(coarse.shape[::-1]) - 1).T
    marks[y, x] = 1
    agree = cv2.dilate(marks, np.ones((window, window), np.uint8)) > 0
    agree |= _local_correlation(coarse, fine, window) > CORRELATED
    return Overlap(
        float(share), float(agree[inside].mean()), float(abs(coarse - fine)[inside].mean())
    )


def jacobian(homography: Array, at: Array) -> Array:
    """The linear map that the homography is near a point."""
    return (project(homography, at + np.eye(2)) - project(homography, at)).T


def _blurred(image: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def _local_correlation(a: Array, b: Array, window: int) -> Array:
    # Clipped, so that one bright mark does not speak for its whole window.
    a, b = (np.clip(side - _blurred(side, 1.5), -2, 2) for side in (a, b))
    both, own_a, own_b = (cv2.blur(product, (window, window)) for product in (a * b, a * a, b * b))
    return both / np.sqrt(np.maximum(own_a * own_b, 1e-4))
