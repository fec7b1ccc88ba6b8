"""Batches of pictures for training and for prediction."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import numpy as np

from oof.arrays import Array
from oof.data.images_decode import resize, to_unit
from oof.models.networks.pixels import Pixels
from oof.models.networks.settings import NetworkSettings, TrainingSettings
from oof.models.networks.views import VIEWS, random_box, show

T = TypeVar("T")


def training_batches(
    pixels: Pixels | Array, rows: Array, y: Array, settings: NetworkSettings, epoch: int
) -> Iterator[tuple[Array, Array]]:
    """A shuffled, augmented pass over `rows`, whose truth is `y`. It depends on no earlier one."""
    rng = np.random.default_rng([settings.seed, epoch])
    views = VIEWS[settings.augment]
    # Each picture steps through its views, so that a short run meets as many as it can.
    turn = np.random.default_rng(settings.seed).integers(len(views), size=len(rows)) + epoch

    def augmented(n: int) -> Array:
        picture = pixels[rows[n]]
        if settings.crop < 1:
            picture = resize(picture, settings.size, random_box(*settings.size, settings.crop, rng))
        return show(picture, views[turn[n] % len(views)])

    for batch in shuffled_batches(len(rows), settings, rng):
        yield to_unit(np.stack([augmented(n) for n in batch])), y[batch]


def shuffled_batches(rows: int, settings: TrainingSettings, rng: np.random.Generator) -> Array:
    """The last batch is filled from the first: a small one would upset batch normalisation."""
    return np.resize(rng.permutation(rows), (steps_per_epoch(rows, settings), settings.batch_size))


def steps_per_epoch(rows: int, settings: TrainingSettings) -> int:
    return -(-rows // settings.batch_size)


def mean_over_views(
    run: Callable[[Array], Array], pictures: Iterable[Array], tta: str, batch_size: int
) -> Array:
    """What `run` gives for each of one or more pictures, averaged over its views."""
    outputs = over_views(run, pictures, tta, batch_size)
    return np.stack([views.mean(axis=0).ravel() for views in outputs])


def over_views(
    run: Callable[[Array], Array], pictures: Iterable[Array], tta: str, batch_size: int
) -> Iterator[Array]:
    """For each picture in turn, what `run` gives for its views: (views, ...)."""
    views = VIEWS[tta]
    each = max(batch_size // len(views), 1)

    def batches(waiting: Iterator[Array]) -> Iterator[tuple[int, Array]]:
        while group := list(islice(waiting, each)):
            # Batches of one shape compile once, and round alike wherever a picture falls.
            filled = group + group[:1] * (each - len(group))
            yield len(group), to_unit(np.stack([show(p, view) for p in filled for view in views]))

    for count, batch in prefetched(batches(iter(pictures))):
        yield from np.split(np.asarray(run(batch)), each)[:count]


def prefetched(items: Iterator[T]) -> Iterator[T]:
    """The same items, each made while the one before is in use."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
