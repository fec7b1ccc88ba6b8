"""An image as the keypoints by which it can be recognised."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from oof.arrays import Array
from oof.data.images_decode import read_image, to_colour_bytes
from oof.matching.defaults import KEYPOINTS, SIZE

SMALLEST = 160  # smaller tiles are enlarged to this side, or they would have too few keypoints
THUMBNAIL = 192
UNIT = 512  # the length of a descriptor


@dataclass(frozen=True)
class Keypoints:
    """Strongest first, in the pixels of the picture at its working size."""

    xy: Array  # (points, 2)
    angle: Array  # radians
    size: Array
    descriptors: Array  # (points, 128) bytes of RootSIFT
    shape: tuple[int, int]  # height, width
    thumbnail: Array  # grey

    def __len__(self) -> int:
        return len(self.xy)

    def strongest(self, count: int) -> "Keypoints":
        fields = ("xy", "angle", "size", "descriptors")
        return replace(self, **{name: getattr(self, name)[:count].copy() for name in fields})

    def mirrored(self) -> "Keypoints":
        """Those of the picture flipped left to right, which only reorders each descriptor."""
        cells = self.descriptors.reshape(-1, 4, 4, 8)[:, ::-1, :, -np.arange(8)]
        return replace(
            self,
            xy=np.column_stack([self.shape[1] - 1 - self.xy[:, 0], self.xy[:, 1]]),
            angle=np.pi - self.angle,
            descriptors=cells.reshape(-1, 128),
            thumbnail=self.thumbnail[:, ::-1].copy(),
        )


def read_picture(path: Path) -> Array:
    return to_colour_bytes(read_image(path))


def at_working_size(picture: Array, size: int = SIZE) -> Array:
    return _resized(picture, min(max(*picture.shape[:2], SMALLEST), size))


def describe(picture: Array, count: int = KEYPOINTS) -> Keypoints:
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    # Evening out the contrast finds keypoints in haze and shade, and not only on bright roofs.
    even = cv2.normalize(grey, grey.copy(), 0, 255, cv2.NORM_MINMAX)
    even = cv2.createCLAHE(2, (4, 4)).apply(even)
    found, raw = cv2.SIFT.create(count, contrastThreshold=0.015).detectAndCompute(even, None)
    table = np.array([(-p.response, *p.pt, p.angle, p.size) for p in found], np.float32)
    table = table.reshape(-1, 5)
    order = np.lexsort(table.T[::-1])[:count]
    table, raw = table[order], raw[order] if found else np.empty((0, 128), np.float32)
    root = UNIT * np.sqrt(raw / np.maximum(raw.sum(axis=1, keepdims=True), 1))
    return Keypoints(
        xy=table[:, 1:3] - 0.25,  # SIFT doubles the image, which shifts its points by this much
        angle=np.radians(table[:, 3]),
        size=table[:, 4],
        descriptors=np.rint(root).clip(max=255).astype(np.uint8),
        shape=(grey.shape[0], grey.shape[1]),
        thumbnail=_resized(grey, min(THUMBNAIL, max(grey.shape))),
    )


def rescaling(source: tuple[int, ...], target: tuple[int, ...]) -> Array:
    """The homography from a picture's pixels at one shape to those at another."""
    y, x = np.divide(target[:2], source[:2])
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def project(homography: Array, xy: Array) -> Array:
    moved = xy @ homography[:, :2].T + homography[:, 2]
    return moved[..., :2] / np.where(moved[..., 2:] == 0, 1e-12, moved[..., 2:])


def _resized(picture: Array, side: int) -> Array:
    factor = side / max(picture.shape[:2])
    height, width = (max(round(length * factor), 1) for length in picture.shape[:2])
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    return cv2.resize(picture, (width, height), interpolation=method)
