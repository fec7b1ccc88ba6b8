"""Any number of labels per row: tags in one cell, or a 0/1 column each."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from oof.arrays import Array
from oof.data.names import natural_order
from oof.data.sheet import Sheet
from oof.errors import OutfoldError
from oof.spelling import without_point_zero
from oof.targets.base import EPSILON, Target, Truth, distinct_cells, indicators, read_flags

# As Python, JSON and NumPy print a list: ['a', 'b'], ["a","b"], [1 2].
LIST = re.compile(r"\[[^\[\]]*\]|\{[^{}]*\}|\((?:[^()]*[,'\"][^()]*)?\)|set\(\)")
LIST_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,]+)""")


class Multilabel(Target):
    name = "multilabel"
    activation = "sigmoid"

    def read(
        self, ids: list[str], sheet: Sheet, columns: Sequence[str], separator: str | None = None
    ) -> Truth:
        if len(columns) > 1:
            return Truth(ids, tuple(columns), read_flags(sheet, columns), self)
        distinct, codes = distinct_cells(sheet, columns[0])
        place = f"{sheet.path}, column {columns[0]!r}"
        if separator is None and (mark := likely_separator(distinct)):
            raise OutfoldError(
                f'{place}: the tags seem separated by {mark!r}; set [data] separator = "{mark}", '
                'or separator = " " if it belongs to their names'
            )
        tags = [split_tags(cell, separator) for cell in distinct]
        labels = natural_order(set().union(*tags))
        if not labels:
            raise OutfoldError(f"{place}: no row has a tag; name another target")
        position = {label: column for column, label in enumerate(labels)}
        y = indicators(place, len(codes), len(labels))
        for row, present in enumerate(tags):
            y[row, [position[tag] for tag in present]] = 1
        return Truth(ids, tuple(labels), y[codes], self)

    def activate(self, logits: Array) -> Array:
        return 1 / (1 + np.exp(-np.maximum(logits, -80)))

    def link(self, predictions: Array) -> Array:
        p = np.clip(predictions, EPSILON, 1 - EPSILON)
        return np.log(p / (1 - p))


def split_tags(cell: str, separator: str | None) -> list[str]:
    if LIST.fullmatch(cell):
        inside = cell.removeprefix("set")[1:-1]
        words = "," in inside and not {"'", '"'} & set(inside)
        parts = inside.split(",") if words else map("".join, LIST_ITEM.findall(inside))
    else:
        parts = cell.split((separator or "").strip() or None)
    return [without_point_zero(part) for part in map(str.strip, parts) if part]


def likely_separator(cells: Iterable[str]) -> str | None:
    """A mark that, unlike a space, cuts these cells into pieces that recur."""
    words = {word for cell in cells if not LIST.fullmatch(cell) for word in cell.split()}
    for mark in "|;,":
        pieces = Counter(piece for word in words for piece in set(word.split(mark)) if piece)
        marked = [word for word in words if mark in word]
        if any(pieces[piece] > 1 for word in marked for piece in word.split(mark)):
            return mark
    return None
