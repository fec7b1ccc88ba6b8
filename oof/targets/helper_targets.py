"""Further columns that base models learn beside the target, and that nothing scores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from oof.arrays import Array
from oof.data.names import locate, natural_order
from oof.data.sheet import MISSING, Sheet
from oof.errors import OutfoldError
from oof.spelling import canonical, respelt
from oof.targets import TARGETS
from oof.targets.base import Truth
from oof.targets.transforms import TRANSFORMS

MOST_CLASSES = 200


def with_helpers(
    truth: Truth,
    columns: Mapping[str, Sequence[str]],
    unknown: Sequence[str],
    weights: Mapping[str, float],
) -> Truth:
    """The truth that base models learn, given each helper column's cell for every row.

    A softmax has no room for further outputs, so classes are learnt one against the rest, and
    the second level normalises them.
    """
    if not columns:
        return truth
    gaps = {*MISSING, *map(canonical, unknown)}
    helpers = {name: _encoded(name, respelt(cells), gaps) for name, cells in columns.items()}
    labels = [label for own, _ in helpers.values() for label in own]
    values = np.hstack([each for _, each in helpers.values()])
    known, values = ~np.isnan(values), np.nan_to_num(values)
    if truth.transform:  # so that models see them from 0 to 1 all the same
        values = TRANSFORMS[truth.transform].inverse(values) * known

    rows, own_weights = truth.weights, truth.label_weights
    if truth.target.activation == "softmax" and own_weights is not None:
        rows, own_weights = truth.y @ own_weights * (1 if rows is None else rows), None
    label_weights = np.r_[
        np.ones(len(truth.labels)) if own_weights is None else own_weights,
        [weights.get(name, 1) for name, (own, _) in helpers.items() for _ in own],
    ].astype(np.float32)
    known = np.hstack([np.ones(truth.y.shape, bool) if truth.known is None else truth.known, known])
    return replace(
        truth,
        labels=(*truth.labels, *labels),
        y=np.hstack([truth.y, values]).astype(np.float32),
        target=TARGETS["multilabel"] if truth.target.probabilistic else truth.target,
        classes=(),
        weights=rows,
        label_weights=None if (label_weights == 1).all() else label_weights,
        known=None if known.all() else known,
        helpers=len(labels),
    )


def _encoded(name: str, cells: list[str], gaps: set[str]) -> tuple[list[str], Array]:
    """Numbers scaled to run from 0 to 1, or a 0/1 column for each class. A gap is NaN."""
    classes = natural_order(set(cells) - gaps)
    if len(classes) < 2:
        raise OutfoldError(f"[data] helper_targets: {name!r} never varies; remove it")
    numbers = Sheet.of(name, pl.DataFrame({"value": classes})).parse(["value"])
    if np.isfinite(numbers).all():
        labels, table = [f"{name} (helper)"], (numbers - numbers.min()) / (np.ptp(numbers) or 1)
    elif len(classes) <= MOST_CLASSES:
        labels, table = [f"{name}={value} (helper)" for value in classes], np.eye(len(classes))
    else:
        raise OutfoldError(
            f"[data] helper_targets: {name!r} has {len(classes):,} classes, and the limit is "
            f"{MOST_CLASSES}; name another column"
        )
    return labels, np.vstack([table, np.full(len(labels), np.nan)])[locate(cells, classes)]
