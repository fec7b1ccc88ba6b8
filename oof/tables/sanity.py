"""Signs that a table is not what it claims: the truth itself, or misaligned."""

from collections.abc import Sequence

import numpy as np

from oof.arrays import Array
from oof.errors import OutfoldError, some

CHANCE, SURE = 3, 6  # standard errors


def refuse_truth(source: str, values: Array, y: Array, labels: Sequence[str]) -> None:
    """One column may be right by luck on a few rows, but not the whole table or on many."""
    same = (values == y).all(axis=0) & (np.ptp(y, axis=0) > 0)
    if same.any() and (len(y) >= 50 or (values == y).all()):
        raise OutfoldError(
            f"{source}: the values for {some(np.array(labels)[same])} are the truth itself; "
            "name the predictions with the table's `columns` key"
        )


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
    if fit[own, best].sum() - fit.trace() > SURE * np.sqrt(max(moved.sum(), 1)):
        first = moved.argmax()
        raise OutfoldError(
            f"{source}: the columns seem to be in another order than the labels (column "
            f"{best[first]} fits {labels[first]!r}); list their labels in the table's `labels` key"
        )


def _unit(values: Array) -> Array:
    centred = values - values.mean(axis=0)
    return centred / np.maximum(np.sqrt(np.einsum("rl,rl->l", centred, centred)), 1e-20)
