"""Pictures with their masks for training, and masks from pictures."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from oof.arrays import Array
from oof.data.images_decode import to_unit
from oof.data.masks import Masks
from oof.errors import OutfoldError
from oof.models.networks.batches import over_views, shuffled_batches
from oof.models.networks.pixels import Pixels
from oof.models.networks.views import TRANSPOSE, VIEWS, random_box, show
from oof.models.unet.canvas import Canvas
from oof.models.unet.settings import UnetSettings
from oof.tables.masks import TOP, to_levels


def training_batches(
    pixels: Pixels | Array, rows: Array, masks: Masks, settings: UnetSettings, epoch: int
) -> Iterator[tuple[Array, Array]]:
    rng = np.random.default_rng([settings.seed, epoch])
    views = VIEWS[settings.augment]
    for batch in shuffled_batches(len(rows), settings, rng):
        pairs = [
            augmented(pixels[rows[n]], masks[n], rng.choice(views), settings, rng) for n in batch
        ]
        yield np.stack([x for x, _ in pairs]), np.stack([y for _, y in pairs])


def augmented(
    picture: Array, mask: Array, view: int, settings: UnetSettings, rng: np.random.Generator
) -> tuple[Array, Array]:
    """A picture on the canvas and a mask at its own size, moved as one array of bands."""
    laid = settings.canvas.lay(mask[..., None] * np.uint8(TOP))
    both = np.dstack([to_unit(picture), to_unit(laid)])
    if settings.crop < 1 or settings.shift or settings.tilt:
        both = _warped(both, settings, rng)
    both = show(both, view)
    gain, offset = rng.uniform(-settings.brightness, settings.brightness, 2).tolist()
    return both[..., :-1] * (1 + gain) + offset / 2, (both[..., -1:] > 0.5).astype(np.float32)


def _warped(bands: Array, settings: UnetSettings, rng: np.random.Generator) -> Array:
    """A random crop enlarged to the whole canvas, then shifted and tilted."""
    import cv2

    size = np.array(settings.size[::-1])
    corner, opposite = np.reshape(random_box(*settings.size, settings.crop, rng), (2, 2))
    centre = (corner + opposite - 1) / 2 + size * rng.uniform(-settings.shift, settings.shift, 2)
    tilt = cv2.getRotationMatrix2D((0, 0), rng.uniform(-settings.tilt, settings.tilt), 1)[:, :2]
    linear = tilt * (opposite - corner) / size
    matrix = np.column_stack([linear, centre - linear @ (size - 1) / 2])
    flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REFLECT_101
    return cv2.warpAffine(bands, matrix, size.tolist(), flags=flags, borderMode=border)


def turned_back(mask: Array, view: int) -> Array:
    """The inverse of `show`."""
    return show(show(mask, view & TRANSPOSE), view & ~TRANSPOSE)


def predicted_masks(
    run: Callable[[Array], Array],
    pictures: Iterable[Array],
    sizes: Array,
    canvas: Canvas,
    tta: str,
    batch_size: int,
) -> Iterator[Array]:
    """Each picture's probabilities as bytes, averaged over its views, at the image's own size."""
    outputs = over_views(run, pictures, tta, batch_size)
    for output, size in zip(outputs, sizes.tolist(), strict=True):
        mean = np.mean(list(map(turned_back, output[..., 0], VIEWS[tta])), axis=0)
        if not np.isfinite(mean).all():
            raise OutfoldError("a U-Net's predictions are not finite; lower its learning_rate")
        yield to_levels(canvas.lift(mean, tuple(size)))
