"""The same pieces of ground, cut from both photos of a registered pair."""

import cv2
import numpy as np

from oof.arrays import Array
from oof.matching.keypoints import Keypoints, project
from oof.matching.registration import Registration

SPAN, SIDE = 30, 9  # a patch covers SPAN pixels, and is shrunk to SIDE
STEP = SPAN / SIDE
LEVELS = np.linspace(0.05, 0.95, 19)  # the quantiles on which two exposures are matched


def smoothed(picture: Array) -> Array:
    """Blurred so that taking every STEP-th pixel shrinks it."""
    return cv2.GaussianBlur(picture.astype(np.float32), (0, 0), STEP / 2.4)


def cut_patches(
    pictures: tuple[Array, Array], first: Keypoints, found: Registration, count: int
) -> tuple[Array, Array]:
    """Bytes of (count, 2, SIDE, SIDE, 3), and the log ratio of the two exposures in each band.

    Half lie on matched keypoints. The rest lie where the photos differ most, since ground that
    has changed much has no matches. The pictures are `smoothed`.
    """
    height, width = first.shape
    lattice = np.stack(np.meshgrid(np.arange(0, width, STEP), np.arange(0, height, STEP)), axis=-1)
    views, inside = _sample(pictures, found.homography, lattice)
    quantiles = np.quantile(views[:, inside][:, :: 1 + inside.sum() // 20_000], LEVELS, axis=1)
    curves = _tone_curves(quantiles)
    sites, directions = _most_changed(_toned(views, curves), inside, count)

    matched = spaced(found.inliers[:, 0], max(count // 2, count - len(sites)))
    centres = np.vstack([first.xy[matched], sites * STEP])
    angles = np.concatenate([first.angle[matched], directions])
    chosen = np.arange(count) % len(centres)
    steps = (np.arange(SIDE) - SIDE // 2) * STEP
    offsets = np.exp(1j * angles[chosen, None]) * (steps + 1j * steps[:, None]).ravel()
    grids = centres[chosen, None] + np.stack([offsets.real, offsets.imag], axis=-1)
    patches = _toned(_sample(pictures, found.homography, grids)[0], curves)
    patches = np.rint(patches).clip(0, 255).astype(np.uint8).reshape(2, count, SIDE, SIDE, 3)
    brightness = np.log1p(quantiles.mean(axis=0))
    return patches.swapaxes(0, 1), brightness[1] - brightness[0]


def spaced(items: Array, count: int) -> Array:
    """Up to `count` items, evenly from first to last."""
    return items[np.linspace(0, len(items) - 1, min(count, len(items))).astype(int)]


def _sample(pictures: tuple[Array, Array], homography: Array, grid: Array) -> tuple[Array, Array]:
    """Both pictures at these points of the first, and which points lie in the second."""
    grids = [each.astype(np.float32) for each in (grid, project(homography, grid))]
    views = [
        cv2.remap(picture, at[..., 0], at[..., 1], cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        for picture, at in zip(pictures, grids, strict=True)
    ]
    inside = ((grids[1] >= 0) & (grids[1] <= np.array(pictures[1].shape[1::-1]) - 1)).all(axis=-1)
    return np.stack(views), inside


def _tone_curves(quantiles: Array) -> Array:
    """For each photo and band, the parabola that takes its levels halfway to the other's.

    It absorbs gain, offset and gamma, and is too stiff to absorb what happened on the ground.
    """
    levels = quantiles.transpose(1, 2, 0) / 255
    powers, change = levels[..., None] ** np.arange(3), levels.mean(axis=0) - levels
    normal = powers.swapaxes(-1, -2) @ powers + 1e-6 * np.eye(3)  # flat ground has one level
    return np.linalg.solve(normal, powers.swapaxes(-1, -2) @ change[..., None])[..., 0]


def _toned(views: Array, curves: Array) -> Array:
    offset, gain, bend = np.moveaxis(curves.astype(np.float32), -1, 0)[:, :, None, None]
    return views + 255 * offset + views * (gain + views * (bend / 255))


def _most_changed(views: Array, inside: Array, count: int) -> tuple[Array, Array]:
    """Lattice points where the difference peaks, and the direction of the slope at each."""
    change = cv2.GaussianBlur(np.square(views[1] - views[0]).sum(axis=-1), (0, 0), 1)
    roomy = cv2.erode(inside.astype(np.uint8), np.ones((SIDE, SIDE)), borderValue=(0,)) > 0
    y, x = np.nonzero(roomy & (change == cv2.dilate(change, np.ones((5, 5)))))
    largest = np.argsort(-change[y, x], kind="stable")[:count]
    y, x = y[largest], x[largest]
    down, across = np.gradient(cv2.GaussianBlur(views.mean(axis=(0, -1)), (0, 0), 1.5))
    return np.column_stack([x, y]), np.arctan2(down[y, x], across[y, x])
