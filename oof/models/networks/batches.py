"""Batches for training and for prediction, made in threads while the network runs."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from oof import plugins
from oof.arrays import Array
from oof.data.images_decode import to_unit
from oof.errors import OutfoldError
from oof.models.networks.augmentation import mixed, recoloured, warped
from oof.models.networks.pixels import Pixels
from oof.models.networks.probe import split_groups
from oof.models.networks.settings import NetworkSettings, TrainingSettings
from oof.models.networks.views import VIEWS, show
from oof.threads import usable_cores

FEEDING_THREADS = 8
T = TypeVar("T")
R = TypeVar("R")
Batch = tuple[Array, Array]  # inputs and targets


@dataclass(frozen=True)
class TrainingRows:
    positions: Array  # in the pixel file
    y: Array
    weights: Array  # for each cell of `y`
    groups: Array

    def __len__(self) -> int:
        return len(self.positions)

    def where(self, chosen: Array) -> "TrainingRows":
        return TrainingRows(*(column[chosen] for column in vars(self).values()))

    def split_for_early_stopping(
        self, title: str, settings: TrainingSettings
    ) -> tuple["TrainingRows", "TrainingRows"]:
        """Early stopping validates on a tenth of the training rows, never on the predicted fold."""
        held = (split_groups(self.groups, 10) == 0) & bool(settings.patience and settings.epochs)
        if held.all():
            raise OutfoldError(f"{title}: `patience` needs two or more groups to train on")
        return self.where(~held), self.where(held)


def training_batches(
    pixels: Pixels | Array,
    rows: TrainingRows,
    settings: NetworkSettings,
    epoch: int,
    activations: Callable[[int, int], Array] | None = None,
) -> Iterator[Batch]:
    """A shuffled, augmented pass over the rows, which depends on no earlier one.

    The targets are `y` followed by its weights. With `activations`, which gives the frozen layers'
    output for a position and a view, that stands for the picture.
    """
    views = VIEWS[settings.augment]
    # Each picture steps through its views, so that a short run meets as many as it can.
    turn = np.random.default_rng(settings.seed).integers(len(views), size=len(rows)) + epoch
    transform = settings.transform and plugins.load(settings.transform)

    def augmented(n: int, rng: np.random.Generator) -> Array:
        position, view = rows.positions[n], views[turn[n] % len(views)]
        if activations:
            return activations(position, view)
        picture = warped(pixels[position], view, settings, rng)
        if transform:
            with plugins.users_code(str(settings.transform)):
                before, picture = picture.shape, np.asarray(transform(picture, rng))
            if picture.shape != before:
                raise OutfoldError(
                    f"{settings.transform} returned the shape {picture.shape}; return {before}"
                )
        return recoloured(to_unit(picture), settings, rng)

    def batch(chosen: Array, rng: np.random.Generator) -> Batch:
        x = np.stack([augmented(n, rng) for n in chosen])
        y, weights = rows.y[chosen], rows.weights[chosen]
        if settings.mixup or settings.cutmix:
            x, y, weights = mixed(x, y, weights, settings, rng)
        return x, np.hstack([y, weights])

    chances = balanced_chances(rows.y, settings.balance) if settings.balance else None
    return shuffled_batches(batch, len(rows), settings, epoch, chances)


def shuffled_batches(
    make: Callable[[Array, np.random.Generator], Batch],
    rows: int,
    settings: TrainingSettings,
    epoch: int,
    chances: Array | None = None,
) -> Iterator[Batch]:
    """Each batch has a generator of its own, so the number of threads changes nothing."""
    import cv2

    cv2.setNumThreads(0)  # its own pool would only compete with the feeding threads
    rng = np.random.default_rng([settings.seed, epoch])
    order = rng.permutation(rows) if chances is None else rng.choice(rows, rows, p=chances)
    # The last batch is filled from the first: a small one would upset batch normalisation.
    batches = np.resize(order, (steps_per_epoch(rows, settings), settings.batch_size))
    return prefetched(lambda pair: make(*pair), zip(batches, rng.spawn(len(batches)), strict=True))


def balanced_chances(y: Array, power: float) -> Array:
    """How likely each row is to be drawn, by the rarest of its labels. Having none is a label."""
    has = y >= 0.5
    has = np.column_stack([has, ~has.any(axis=1)])
    chances = (has / np.maximum(has.sum(axis=0), 1)).max(axis=1) ** power
    return chances / chances.sum()


def steps_per_epoch(rows: int, settings: TrainingSettings) -> int:
    return -(-rows // settings.batch_size)


def mean_over_views(
    run: Callable[[Array], Array], pictures: Iterable[Array], tta: str, batch_size: int
) -> Array:
    """What `run` gives for each of one or more pictures, averaged over its views."""
    outputs = over_views(run, pictures, tta, batch_size)
    return np.stack([views.mean(axis=0).ravel() for views in outputs])


def _shown(picture: Array, view: int) -> Array:
    return to_unit(show(picture, view))


def over_views(
    run: Callable[[Array], Array],
    pictures: Iterable[Any],
    tta: str,
    batch_size: int,
    view_of: Callable[[Any, int], Array] = _shown,
) -> Iterator[Array]:
    """For each picture in turn, what `run` gives for its views: (views, ...)."""
    views, waiting = VIEWS[tta], iter(pictures)
    each = max(batch_size // len(views), 1)

    def batch(group: list[Any]) -> tuple[int, Array]:
        # Batches of one shape compile once, and round alike wherever a picture falls.
        filled = group + group[:1] * (each - len(group))
        return len(group), np.stack([view_of(p, view) for p in filled for view in views])

    for count, x in prefetched(batch, iter(lambda: list(islice(waiting, each)), [])):
        yield from np.split(np.asarray(run(x)), each)[:count]


def prefetched(make: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map(make, items)`, with a few results made ahead in threads."""
    count = min(usable_cores(), FEEDING_THREADS)
    coming: deque[Future[R]] = deque()
    with ThreadPoolExecutor(count) as pool:
        for item in items:
            coming.append(pool.submit(make, item))
            if len(coming) > count:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()
