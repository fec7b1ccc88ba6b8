"""Comparing candidates within folds, under a metric of order such as AUC.

A fitted candidate is calibrated anew for each fold. Pooled, those small shifts misorder rows of
different folds, which one model on the test rows never does.
"""

from collections.abc import Callable, Collection, Iterator, Mapping

import numpy as np

from oof.arrays import Array


class LazyCandidates(Mapping[str, Array]):
    """Predictions that are read or made when asked for, so that few are in memory at once."""

    def __init__(self, names: Collection[str], make: Callable[[str], Array]) -> None:
        self._names, self._make = list(names), make

    def __getitem__(self, name: str) -> Array:
        if name not in self._names:
            raise KeyError(name)
        return self._make(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def on_one_scale(
    candidates: Mapping[str, Array],
    fitted: Collection[str],
    folds: Array,
    merit: Callable[[Array], float],
) -> LazyCandidates:
    """The fitted candidates keep their order within each fold, and all take their values from the
    candidate with the best pooled score. They then differ from it only within folds."""
    best = max(candidates, key=lambda name: merit(candidates[name]))
    reference = candidates[best]

    def make(name: str) -> Array:
        p = candidates[name]
        return reordered(reference, p, folds) if name in fitted and name != best else p

    return LazyCandidates(candidates, make)


def reordered(reference: Array, p: Array, folds: Array) -> Array:
    """In each fold and column, the reference's values in the order of `p`."""
    made = np.empty(p.shape[::-1])
    for rows in folds == np.unique(folds)[:, None]:
        for label, (given, own) in enumerate(zip(reference[rows].T, p[rows].T, strict=True)):
            rising, ranks = np.sort(given), _ranks(own)
            places = ranks.astype(np.intp)
            # Where the reference ties rows that `p` tells apart, a tiny step keeps them apart.
            apart = (ranks - _ranks(rising)[places]) / len(ranks)
            values = rising[places].astype(float)
            made[label, rows] = values + apart * (1e-9 * np.abs(values) + 1e-300)
    return made.T


def _ranks(values: Array) -> Array:
    """From 0, with ties sharing their mean."""
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts + 1) / 2)[level]
