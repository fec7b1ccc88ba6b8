"""Random changes to training pictures, which are arrays of (height, width, bands)."""

import numpy as np
from numpy.random import Generator

from oof.arrays import Array
from oof.models.networks.settings import NetworkSettings, TrainingSettings
from oof.models.networks.views import MIRROR, TRANSPOSE, UPSIDE_DOWN, random_box


def warped(picture: Array, view: int, settings: TrainingSettings, rng: Generator) -> Array:
    """A random crop enlarged to the whole picture, shifted, tilted and shown in a view."""
    import cv2

    size = np.array(settings.size[::-1])
    corner, opposite = np.reshape(random_box(*settings.size, settings.crop, rng), (2, 2))
    centre = (corner + opposite - 1) / 2 + size * rng.uniform(-settings.shift, settings.shift, 2)
    tilt = cv2.getRotationMatrix2D((0, 0), rng.uniform(-settings.tilt, settings.tilt), 1)[:, :2]
    signs = [-1 if view & flip else 1 for flip in (MIRROR, UPSIDE_DOWN)]
    linear = (tilt * signs * (opposite - corner) / size)[:, :: -1 if view & TRANSPOSE else 1]
    matrix = np.column_stack([linear, centre - linear @ (size - 1) / 2])
    flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REFLECT_101
    parts = [
        cv2.warpAffine(bands, matrix, size.tolist(), flags=flags, borderMode=border)
        for bands in np.split(picture, range(4, picture.shape[2], 4), axis=2)  # OpenCV's quick way
    ]
    return parts[0] if len(parts) == 1 else np.dstack(parts)


def recoloured(picture: Array, settings: TrainingSettings, rng: Generator) -> Array:
    """A float picture with other brightness, contrast, saturation and balance of its bands."""
    if settings.colour:
        bands, most = picture.shape[2], settings.colour
        saturation = 1 + rng.uniform(-most, most)
        balance = 1 + rng.uniform(-most, most, bands) / 4
        matrix = (saturation * np.eye(bands) + (1 - saturation) / bands) * balance
        picture = (picture.reshape(-1, bands) @ matrix.astype(np.float32)).reshape(picture.shape)
    if settings.brightness:
        gain, offset = rng.uniform(-settings.brightness, settings.brightness, 2).tolist()
        picture = picture * (1 + gain) + offset * float(picture[::4].mean())
    return picture


def mixed(
    pictures: Array, y: Array, weights: Array, settings: NetworkSettings, rng: Generator
) -> tuple[Array, Array, Array]:
    """Mixup or CutMix of a batch with its own reverse. An unknown cell has no say in its mix."""
    cut = settings.cutmix > 0 and (not settings.mixup or rng.random() < 0.5)
    alpha = settings.cutmix if cut else settings.mixup
    share = float(rng.beta(alpha, alpha))  # of the other picture
    if cut:
        sides = np.rint(np.sqrt(share) * np.array(settings.size)).astype(int)
        starts = rng.integers(settings.size - sides + 1)
        box = (slice(None), *map(slice, starts, starts + sides))
        pictures[box] = pictures[::-1][box].copy()
        share = float(sides.prod() / np.prod(settings.size))
    else:
        pictures = (1 - share) * pictures + share * pictures[::-1]
    own, other = (1 - share) * weights, share * weights[::-1]
    return pictures, (own * y + other * y[::-1]) / np.maximum(own + other, 1e-12), own + other
