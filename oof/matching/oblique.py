"""Registering two files, even if one was taken from far to the side."""

from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path

import cv2
import numpy as np

from oof.arrays import Array
from oof.matching.keypoints import at_working_size, describe, read_picture, rescaling
from oof.matching.registration import Registration, register

DIRECTIONS = 6
SURE_INLIERS = 100  # with fewer, a slanted view may do better


def register_files(a: str | PathLike[str], b: str | PathLike[str]) -> Registration | None:
    """As `register`, with the homography in the files' own pixels.

    Keypoints match up to a slant of about 50 degrees. Beyond that, slanted views of the first
    image are tried, as in ASIFT (Morel and Yu, 2009).
    """
    first, second = read_picture(Path(a)), read_picture(Path(b))
    picture, goal = at_working_size(first), describe(at_working_size(second))
    best = None
    for slant, view in _views(picture):
        found = register(describe(view), goal)
        if found and (best is None or len(found.inliers) > len(best.inliers)):
            working = found.homography @ slant @ rescaling(first.shape, picture.shape)
            homography = rescaling(goal.shape, second.shape) @ working
            best = replace(found, homography=homography / homography[2, 2])
            if len(best.inliers) >= SURE_INLIERS:
                break
    return best


def _views(picture: Array) -> Iterator[tuple[Array, Array]]:
    """The picture, and then the picture squeezed to half along each direction."""
    yield np.eye(3), picture
    height, width = picture.shape[:2]
    corners = np.array([[0, width, width, 0], [0, 0, height, height]])
    for angle in np.arange(DIRECTIONS) * np.pi / DIRECTIONS:
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        moved = turn @ corners
        rigid = np.vstack([np.column_stack([turn, -moved.min(axis=1)]), [0, 0, 1]])
        across, down = np.ceil(np.ptp(moved, axis=1)).astype(int).tolist()
        turned = cv2.warpAffine(picture, rigid[:2], (across, down))
        view = cv2.resize(turned, (max(across // 2, 1), down), interpolation=cv2.INTER_AREA)
        yield rescaling(turned.shape, view.shape) @ rigid, view
