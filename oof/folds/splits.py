"""Which rows train a model, and which it is scored on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oof.arrays import Array

TRAIN_ONLY = -1  # the fold of rows that are never scored


@dataclass(frozen=True)
class Split:
    fold: int | None  # None for the fit on all rows
    train: Array  # a boolean for each row
    scored: Array

    @property
    def name(self) -> str:
        return "all rows" if self.fold is None else f"fold {self.fold}"

    @classmethod
    def all_rows(cls, count: int) -> "Split":
        return cls(None, np.ones(count, bool), np.zeros(count, bool))

    @classmethod
    def holding_out(
        cls, fold: int, folds: Array, links: Sequence[tuple[Array, Array]] = ()
    ) -> "Split":
        """Each of `links` pairs row numbers with codes, of groups or of images. A row that only
        trains stays out if a chain of shared codes joins it to a scored row."""
        scored, train_only = folds == fold, folds == TRAIN_ONLY
        kept_out, count = scored.copy(), 0
        while train_only.any() and count < (count := int(kept_out.sum())):
            for rows, codes in links:
                linked = rows[np.isin(codes, codes[kept_out[rows]])]
                kept_out[linked[train_only[linked]]] = True
        return cls(fold, ~kept_out, scored)
