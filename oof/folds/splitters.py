"""Stratified, grouped folds for any kind of target."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from oof.arrays import Array
from oof.data.names import encode
from oof.errors import OutfoldError, some
from oof.folds.balance import balance
from oof.folds.groups import group_key, placeholders
from oof.spelling import respelt
from oof.targets.guess import truth_from_array

MAX_FOLDS = 100


def assign_folds(y: Any, k: int = 5, groups: Any = None, seed: int = 0) -> Array:
    """A fold number from 0 to k - 1 for each row.

    Folds get even sizes, and even counts of each label or of each tenth of a number's range.

    Parameters
    ----------
    y : array-like of shape (rows,) or (rows, labels)
        A class or a number per row, or a 0/1 matrix.
    k : int, default 5
    groups : array-like of shape (rows,), optional
        Rows of a group stay in one fold.
    seed : int, default 0

    Returns
    -------
    folds : ndarray of shape (rows,)

    Examples
    --------
    >>> import outfold
    >>> folds = outfold.assign_folds(["cat"] * 8 + ["dog"] * 2, k=2)
    >>> sorted(folds[8:].tolist())
    [0, 1]
    """
    truth = truth_from_array(y)
    return split(truth.target.strata(truth.y), k, group_codes(groups, len(truth.y)), seed)


def split(strata: Array, k: int, groups: Array | None, seed: int) -> Array:
    units, what = (len(strata), "rows") if groups is None else (groups.max() + 1, "groups")
    if not 2 <= k <= min(units, MAX_FOLDS):
        most = min(units, MAX_FOLDS)
        raise OutfoldError(f"cannot make {k} folds of {units} {what}; k is from 2 to {most}")
    return balance(strata, k, groups, seed)


def group_codes(groups: Any, rows: int, name: str = "groups") -> Array | None:
    if groups is None:
        return None
    values = np.asarray(groups)
    if values.shape != (rows,):
        raise OutfoldError(f"{name} must have one value for each of {rows} rows: {values.shape}")
    if values.dtype.kind in "biu" and values.min() >= 0:
        return encode(values.tolist())
    cells = list(map(str, values.tolist()))
    if name == "groups" and (unknown := placeholders(cells, by_size=False)):
        raise OutfoldError(
            f'groups holds {some(unknown)}, which seems to mean "unknown" and not one group; give '
            "each of these rows a value of its own"
        )
    return encode(respelt(cells, group_key))


@dataclass(frozen=True)
class Folds:
    """`assign_folds` as a splitter for scikit-learn's `cv=`.

    Parameters
    ----------
    k : int, default 5
    seed : int, default 0

    Examples
    --------
    >>> import outfold
    >>> y = ["cat"] * 8 + ["dog"] * 2
    >>> [(len(train), len(test)) for train, test in outfold.Folds(2).split(y, y)]
    [(5, 5), (5, 5)]
    """

    k: int = 5
    seed: int = 0

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        target = np.zeros(np.shape(X)[0]) if y is None else y
        folds = assign_folds(target, self.k, groups, self.seed)
        for fold in range(self.k):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.k
