"""Signs that a table is not what it claims: the truth itself, or misaligned."""

from collections.abc import Sequence

import numpy as np

from oof.arrays import Array
from oof.errors import OutfoldError, some

CHANCE, SURE = 3, 6  # standard errors


def refuse_truth(source: str, values: Array, y: Array, labels: Sequence[str]) -> None:
    """Also the truth rounded, or from before some labels were corrected."""
    hard = ((values == 0) | (values == 1)).all(axis=0)
    many_valued = ((y != y.min(axis=0)) & (y != y.max(axis=0))).any(axis=0)
    close = (np.abs(values - y) <= 0.01 * y.std(axis=0)).mean(axis=0) > 0.9
    alike = (_unit(values) * _unit(y)).sum(axis=0) > 0.9
    same = np.where(many_valued, close, alike & (hard | (values == y).all(axis=0)))
    # On a few rows, one column may be right by luck.
    if same.any() and (len(y) >= 50 or same[np.ptp(y, axis=0) > 0].all()):
        raise OutfoldError(
            f"{source}: the values for {some(np.array(labels)[same])} are the truth itself; "
            "name the predictions with the table's `columns` key"
        )


def unfilled(values: Array, y: Array, at: Array, blank: Array) -> Array:
    """Rows left at the zeros that the array began with, as when only some folds were trained.
    Zeros that are real predictions go with low truths. `at` is each row's place in `y`."""
    rows = values[:, 0] == blank[0, 0]
    rows[rows] = (values[rows] == blank).all(axis=1)
    return rows & (rows.mean() > 0.05 and np.abs(y[at[rows]]).mean() > np.abs(y).mean() / 2)


def at_chance(values: Array, y: Array) -> bool:
    a, b = _unit(values), _unit(y)
    return bool(np.einsum("rl,rl->", a, b) * np.sqrt(len(y) / y.shape[1]) < CHANCE)


def refuse_wrong_order(source: str, values: Array, y: Array, labels: Sequence[str]) -> None:
    """For columns that are known only by position."""
    fit = _unit(y).T @ _unit(values) * np.sqrt(len(y))
    if (fit.argmax(axis=1) == np.arange(len(fit))).all():
        return
    from scipy.optimize import linear_sum_assignment

    own, best = linear_sum_assignment(fit, maximize=True)
    moved = own != best
    luck = moved.sum() * np.sqrt(2 * np.log(len(fit)))  # what the best order of noise gains
    if fit[own, best].sum() - fit.trace() > luck + SURE * np.sqrt(max(moved.sum(), 1)):
        first = moved.argmax()
        raise OutfoldError(
            f"{source}: the columns seem to be in another order than the labels (column "
            f"{best[first]} fits {labels[first]!r}); name the columns, or set the table's `labels`"
        )


def _unit(values: Array) -> Array:
    centred = values - values.mean(axis=0)
    return centred / np.maximum(np.sqrt(np.einsum("rl,rl->l", centred, centred)), 1e-20)
