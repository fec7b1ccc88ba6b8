"""Signs that a table is not what it claims: the truth itself, out of order, or the other side."""

from collections.abc import Sequence

import numpy as np

from oof.arrays import Array
from oof.data.names import locate
from oof.errors import OutfoldError, some
from oof.tables.table import Predictions

CHANCE, SURE = 3, 5  # standard errors
PROBED_LABELS = 50  # the commonest are compared with every column, so that the cost stays linear
FEWEST_POSITIVES = FEWEST_VALUES = 10
REMEDY = "if it is right, set `check_oof = false`"


class ColumnOrderError(OutfoldError):
    """`labels` is the value of that key which would read the table rightly, if it is known."""

    def __init__(self, message: str, labels: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.labels = labels


def refuse_truth(source: str, values: Array, y: Array, labels: Sequence[str]) -> None:
    """Also the truth rounded, or from before some labels were corrected."""
    many_valued = ((y != y.min(axis=0)) & (y != y.max(axis=0))).any(axis=0)
    hard = ((values == 0) | (values == 1)).all(axis=0)
    same = (hard | (values == y).all(axis=0)) & ~many_valued
    if same.any():
        same &= (unit_columns(values) * unit_columns(y)).sum(axis=0) > 0.9
        # Among many classes, a few rare ones are all right by luck.
        same &= (np.count_nonzero(y, axis=0) >= FEWEST_POSITIVES) | (same.mean() > 0.5)
    for label in np.flatnonzero(many_valued):
        same[label] = _restates(values[:, label], y[:, label])
    # On a few rows, one column may be right by luck.
    if same.any() and (len(y) >= 50 or same[np.ptp(y, axis=0) > 0].all()):
        raise OutfoldError(
            f"{source}: the values for {some(np.array(labels)[same])} are the truth itself; "
            f"name the predictions with the table's `columns` key, or {REMEDY}"
        )


def refuse_oof_as_test(oof: Predictions, test: Predictions, test_ids: Sequence[str]) -> None:
    """Where the training rows and the test rows are both numbered from 0, either file has every
    test id."""
    if test_ids[0] not in oof.ids or (at := locate(test_ids, oof.ids)).min() < 0:
        return
    values = test.at(test_ids)
    if np.allclose(values, oof.values[at]) and len(np.unique(values)) >= FEWEST_VALUES:
        raise OutfoldError(
            f"{test.source}: it holds the OOF predictions of the training rows with the same ids; "
            "name the test predictions, or if those are the test rows, set `check_test = false`"
        )


def at_chance(values: Array, y: Array) -> bool:
    return _overall_fit(unit_columns(_logits(values)), unit_columns(y)) < CHANCE


def refuse_other_class(
    source: str, values: Array, y: Array, classes: Sequence[str], margin: float = SURE
) -> None:
    """For a binary target, whose `classes` are no and yes. `margin` is in standard errors."""
    if _overall_fit(unit_columns(_logits(values)), unit_columns(y)) < -margin:
        raise ColumnOrderError(
            f"{source}: it is read as the probability of {classes[1]!r}, but fits {classes[0]!r}; "
            f'set the table\'s `labels = ["{classes[0]}"]`, or {REMEDY}',
            classes[:1],
        )


def refuse_wrong_order(source: str, values: Array, y: Array, labels: Sequence[str]) -> None:
    """Columns that fit other labels much better than their own."""
    if len(labels) < 2:
        return
    columns, truths = unit_columns(_logits(values)), unit_columns(y)
    _refuse_text_order(source, columns, truths, labels)
    _refuse_misplaced(source, columns, truths, labels, np.count_nonzero(y, axis=0))


def _refuse_text_order(source: str, columns: Array, truths: Array, labels: Sequence[str]) -> None:
    in_text_order = sorted(range(len(labels)), key=labels.__getitem__)
    moved = np.flatnonzero(in_text_order != np.arange(len(labels)))
    if len(moved):  # as folders are listed: 0, 1, 10, 11, 2
        stated, listed = (
            _overall_fit(columns[:, moved], truths[:, order])
            for order in (moved, np.array(in_text_order)[moved])
        )
        if listed > max(stated, 0) + SURE:
            order = [labels[at] for at in in_text_order]
            raise ColumnOrderError(
                f"{source}: the columns seem to be in another order than the labels, sorted as "
                f"text ({some(order, 4)}); list them so in the table's `labels`, or {REMEDY}",
                order,
            )


def _refuse_misplaced(
    source: str, columns: Array, truths: Array, labels: Sequence[str], counts: Array
) -> None:
    probed = np.argsort(-counts, kind="stable")[:PROBED_LABELS]
    probed = probed[counts[probed] >= FEWEST_POSITIVES]
    root = np.sqrt(len(truths))
    own = np.maximum(np.einsum("rl,rl->l", truths, columns) * root, 0)
    fits = truths[:, probed].T @ columns * root  # of each probed label with every column
    best, best_fit = fits.argmax(axis=1), fits.max(axis=1)
    luck = np.sqrt(2 * np.log(len(labels)))  # the best fit among so many columns of noise
    margin = SURE + luck / 2
    misplaced = best_fit > np.maximum(own[probed], own[best]) + margin
    # A hard label may fit a related label's column best, but then that one does not return it.
    if 3 * misplaced.sum() <= len(probed) or misplaced.sum() < 2:
        for _ in range(misplaced.sum()):
            misplaced &= np.isin(best, probed[misplaced])
    gain = fits[:, probed] - own[probed, None]
    swapped = (np.minimum(gain, gain.T) > 1.5 * luck) & (gain + gain.T > 1.5 * margin)
    if swapped.any():
        misplaced, best = swapped.any(axis=1), probed[swapped.argmax(axis=1)]
    if misplaced.any():
        first = misplaced.argmax()
        raise ColumnOrderError(
            f"{source}: the columns seem to be in another order than the labels (the one read as "
            f"{labels[best[first]]!r} fits {labels[probed[first]]!r}); name the columns rightly, "
            f"list their order in the table's `labels`, or {REMEDY}"
        )


def _restates(values: Array, y: Array) -> bool:
    """Judged by medians, and away from the middle, where outliers and ties cannot mislead."""
    distances = np.abs(y - np.median(y))
    away = distances > 0
    return bool(np.mean(np.abs(values - y)[away] <= 0.01 * np.median(distances[away])) > 0.9)


def _overall_fit(columns: Array, truths: Array) -> float:
    """The mean correlation of unit columns, in standard errors."""
    judged = max(int(truths.any(axis=0).sum()), 1)
    return float(np.einsum("rl,rl->", columns, truths) * np.sqrt(len(truths) / judged))


def _logits(values: Array) -> Array:
    """Near enough to normal for standard errors to hold, as probabilities are not."""
    if values.min() < 0 or values.max() > 1:
        return values
    return np.log((values + 1e-6) / (1 - values + 1e-6))


def unit_columns(values: Array) -> Array:
    """Centred and of length 1, so that their products are correlations."""
    centred = values - values.mean(axis=0)
    return centred / np.maximum(np.sqrt(np.einsum("rl,rl->l", centred, centred)), 1e-20)
