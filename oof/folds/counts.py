"""How evenly the folds share the rows and their labels."""

import numpy as np

from oof.arrays import Array
from oof.targets import Truth
from oof.terminal import table

SHOWN_FOLDS, SHOWN_STRATA = 6, 40


def fold_counts(truth: Truth, folds: Array) -> list[tuple[str, list[int]]]:
    """Rows per fold: all of them, and then those of each label or stratum."""
    strata, names = truth.target.strata(truth.y), truth.target.strata_names(truth)
    columns = [("rows", None), *zip(names, strata.T[:SHOWN_STRATA], strict=False)]
    return [(name, np.bincount(folds, column).astype(int).tolist()) for name, column in columns]


def balance_table(truth: Truth, folds: Array) -> str:
    k = folds.max() + 1
    rows = ((name, *counts[:SHOWN_FOLDS]) for name, counts in fold_counts(truth, folds))
    lines = [table(["fold", *map(str, range(k))][: 1 + SHOWN_FOLDS], rows, names=[0])]
    if k > SHOWN_FOLDS:
        lines.append(f"(the first {SHOWN_FOLDS} of {k} folds)")
    if len(truth.labels) > SHOWN_STRATA:
        lines.append(f"(the first {SHOWN_STRATA} of {len(truth.labels):,} labels)")
    return "\n".join(lines)
