"""One class per row: a class column, or one-hot columns."""

from collections.abc import Sequence

import numpy as np

from oof.arrays import Array
from oof.data.names import locate, natural_order
from oof.data.sheet import Sheet
from oof.targets.base import EPSILON, Target, Truth, indicators, read_flags


class Multiclass(Target):
    name = "multiclass"
    activation = "softmax"

    def read(
        self, ids: list[str], sheet: Sheet, columns: Sequence[str], separator: str | None = None
    ) -> Truth:
        if len(columns) == 1:
            return self.from_classes(ids, sheet.filled(columns[0]), sheet.path)
        y = read_flags(sheet, columns)
        for row in np.flatnonzero(y.sum(axis=1) != 1).tolist():
            problem = f"{y[row].sum():.0f} classes are marked; mark one, or use the multilabel task"
            raise sheet.error(row, columns[0], problem)
        return Truth(ids, tuple(columns), y, self)

    def from_classes(self, ids: list[str], classes: list[str], source: object) -> Truth:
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

    def normalise(self, predictions: Array) -> Array:
        positive = np.maximum(predictions, 1e-30)
        return positive / positive.sum(axis=-1, keepdims=True)
