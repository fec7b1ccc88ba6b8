"""How evenly the folds share the rows and their labels."""

import numpy as np

from oof.arrays import Array
from oof.targets import Truth

SHOWN_FOLDS, SHOWN_STRATA = 7, 40


def fold_counts(truth: Truth, folds: Array) -> list[tuple[str, list[int]]]:
    """Rows per fold: all of them, and then those of each label or stratum."""
    strata, names = truth.target.strata(truth.y), truth.target.strata_names(truth)
    columns = [("rows", None), *zip(names, strata.T[:SHOWN_STRATA], strict=False)]
    return [(name, np.bincount(folds, column).astype(int).tolist()) for name, column in columns]


def balance_table(truth: Truth, folds: Array) -> str:
    k = folds.max() + 1
    rows = [("fold", list(range(k))), *fold_counts(truth, folds)]
    lines = [
        f"{name[:23]:23}" + "".join(f" {n:7}" for n in row[:SHOWN_FOLDS]) for name, row in rows
    ]
    if len(truth.labels) > SHOWN_STRATA or k > SHOWN_FOLDS:
        lines.append(f"(of {len(truth.labels):,} labels and {k} folds)")
    return "\n".join(lines)
