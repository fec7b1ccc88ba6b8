"""One class per row: a class column, or a column per class of marks, votes or probabilities."""

from collections.abc import Sequence

import numpy as np

from oof.arrays import Array
from oof.data.names import locate, natural_order
from oof.data.sheet import Sheet
from oof.spelling import respelt, without_point_zero
from oof.targets.base import EPSILON, NOT_A_FLAG, Target, Truth, indicators

ROUNDING = 0.03  # how far from 1 a row's probabilities may add up


class Multiclass(Target):
    name = "multiclass"
    activation = "softmax"

    def read(
        self, ids: list[str], sheet: Sheet, columns: Sequence[str], separator: str | None = None
    ) -> Truth:
        if len(columns) == 1:
            return self.from_classes(ids, sheet.filled(columns[0]), sheet.path)
        return Truth(ids, tuple(columns), read_shares(sheet, columns), self)

    def from_classes(self, ids: list[str], classes: list[str], source: object) -> Truth:
        classes = respelt(classes, without_point_zero)
        labels = natural_order(set(classes))
        y = indicators(source, len(classes), len(labels))
        y[np.arange(len(classes)), locate(classes, labels)] = 1
        return Truth(ids, tuple(labels), y, self)

    def activate(self, logits: Array) -> Array:
        odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
        return odds / odds.sum(axis=-1, keepdims=True)

    def link(self, predictions: Array) -> Array:
        return np.log(np.maximum(predictions, EPSILON))

    def likelihood(self, y: Array, predictions: Array) -> Array:
        return np.maximum((y * predictions).sum(axis=1, keepdims=True), EPSILON)

    def cell_losses(self, y: Array, predictions: Array) -> Array:
        return -(y * np.log(np.maximum(predictions, EPSILON))).sum(axis=1, keepdims=True)

    def loss(self, y: Array, predictions: Array, weights: Array | None = None) -> Array:
        losses = self.cell_losses(y, predictions)[:, 0]
        return losses if weights is None else losses * self.row_weights(y, weights)

    def row_weights(self, y: Array, weights: Array) -> Array:
        return (y * weights).sum(axis=1)

    def strata(self, y: Array) -> Array:
        return (np.arange(y.shape[1]) == y.argmax(axis=1)[:, None]) & (y > 0)

    def normalise(self, predictions: Array) -> Array:
        positive = np.maximum(predictions, 1e-30)
        return positive / positive.sum(axis=-1, keepdims=True)


def read_shares(sheet: Sheet, columns: Sequence[str]) -> Array:
    """Each class's share of its row."""
    values = sheet.numbers(columns)
    sheet.require(values >= 0, columns, NOT_A_FLAG)
    totals, marked = values.sum(axis=1), (values > 0).sum(axis=1)
    if values.max() <= 1 and (values != np.round(values)).any():
        wrong = np.abs(totals - 1) > ROUNDING
    elif values.max() <= 1 or (totals == 1).mean() > 0.9:  # one-hot, so more is a slip
        wrong = marked != 1
    else:
        wrong = totals == 0
    if wrong.any():
        row = int(wrong.argmax())
        fix = "mark one class, or use the multilabel task"
        raise sheet.error(row, columns[0], f"the classes add up to {totals[row]:g}; {fix}")
    return (values / totals[:, None]).astype(np.float32)
