"""How much each row and each label counts, and the scale on which numbers are learnt."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from oof.arrays import Array
from oof.data.sheet import Sheet
from oof.errors import OutfoldError, suggest
from oof.spelling import canonical
from oof.targets.base import Truth
from oof.targets.transforms import TRANSFORMS


def read_weights(sheet: Sheet, column: str) -> Array:
    weights = sheet.numbers([column], np.float32)
    sheet.require(weights >= 0, [column], "is negative; a weight is 0 or more")
    if not weights.any():
        raise OutfoldError(f"{sheet.path}, column {column!r}: every weight is 0; name another")
    return weights[:, 0]


def with_label_weights(truth: Truth, given: Mapping[str, float], place: str) -> Truth:
    """Labels that are not named weigh 1. A binary target's two classes weigh its rows."""
    if not given:
        return truth
    names = truth.classes or truth.labels
    position = {canonical(name): at for at, name in enumerate(names)}
    position |= {name: at for at, name in enumerate(names)}
    weights = np.ones(len(names), np.float32)
    for name, weight in given.items():
        if (at := position.get(name, position.get(canonical(name)))) is None:
            raise OutfoldError(f"{place}: no label {name!r}; {suggest(name, names)}")
        weights[at] = weight
    if not weights.any():
        raise OutfoldError(f"{place}: every label weighs 0; raise one")
    if not truth.classes:
        return replace(truth, label_weights=weights)
    rows = weights[0] * (1 - truth.y[:, 0]) + weights[1] * truth.y[:, 0]
    return replace(truth, weights=rows if truth.weights is None else rows * truth.weights)


def with_transform(truth: Truth, name: str | None, sheet: Sheet, columns: Sequence[str]) -> Truth:
    """`sheet` has the rows of the truth, for the message."""
    if name:
        with np.errstate(all="ignore"):
            defined = np.isfinite(TRANSFORMS[name].forward(truth.y))
        good = defined if truth.known is None else defined | ~truth.known
        sheet.require(good, columns, f"has no {name}; correct it, or change [data] transform")
    return replace(truth, transform=name)
