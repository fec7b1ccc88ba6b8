"""Pictures with their masks for training, and masks from pictures."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from oof.arrays import Array
from oof.data.images_decode import to_unit
from oof.data.masks import Masks
from oof.errors import OutfoldError
from oof.models.networks.augmentation import recoloured, warped
from oof.models.networks.batches import Batch, over_views, shuffled_batches
from oof.models.networks.pixels import Pixels
from oof.models.networks.views import TRANSPOSE, VIEWS, show
from oof.models.unet.canvas import Canvas
from oof.models.unet.settings import UnetSettings
from oof.tables.masks import TOP, to_levels


def training_batches(
    pixels: Pixels | Array,
    rows: Array,
    masks: Masks,
    settings: UnetSettings,
    epoch: int,
    weights: Array | None = None,
) -> Iterator[Batch]:
    """Rows of unequal weights are drawn as often as those say."""
    chances = None
    if weights is not None and np.ptp(weights):
        chances = weights.astype(float) / weights.sum(dtype=float)

    def batch(chosen: Array, rng: np.random.Generator) -> Batch:
        pairs = [augmented(pixels[rows[n]], masks[n], settings, rng) for n in chosen]
        return np.stack([x for x, _ in pairs]), np.stack([y for _, y in pairs])

    return shuffled_batches(batch, len(rows), settings, epoch, chances)


def augmented(
    picture: Array, mask: Array, settings: UnetSettings, rng: np.random.Generator
) -> tuple[Array, Array]:
    """A picture on the canvas and a mask at its own size, moved as one array of bands."""
    laid = settings.canvas.lay(mask[..., None] * np.uint8(TOP))
    both = np.dstack([to_unit(picture), to_unit(laid)])
    both = warped(both, rng.choice(VIEWS[settings.augment]), settings, rng)
    return recoloured(both[..., :-1], settings, rng), (both[..., -1:] > 0.5).astype(np.float32)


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
