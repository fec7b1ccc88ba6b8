"""What the folds of some rows should balance, and what they should keep together."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from oof.arrays import Array
from oof.folds.groups import Link, joined
from oof.folds.registry import renumber, split_groups
from oof.folds.splitters import split

log = logging.getLogger("outfold")


@dataclass(frozen=True)
class Constraints:
    strata: Array  # (rows, strata), boolean
    groups: Array | None  # those that the user named, which no folds may split
    links: Sequence[Link] = ()  # those that were found, which new folds do not split

    def take(self, chosen: Array) -> Self:
        """`chosen` holds a boolean for each row."""
        position = np.cumsum(chosen) - 1
        links = [
            replace(link, rows=position[link.rows[kept]], codes=link.codes[kept])
            for link in self.links
            for kept in [chosen[link.rows]]
        ]
        groups = None if self.groups is None else renumber(self.groups[chosen])
        return replace(self, strata=self.strata[chosen], groups=groups, links=links)

    def split(self, k: int, seed: int) -> Array:
        """New folds. A link that would leave fewer groups than folds is given up."""
        units, given_up = self.groups, []
        for link in self.links:
            wider = joined(len(self.strata), units, [link])
            if wider is not None and wider.max() + 1 < k:
                given_up.append(link)
            elif wider is not units:
                units = wider
                log.info(f"Keeping {link.name} in one fold")
        folds = split(self.strata, k, units, seed)
        replace(self, links=given_up).warn_of_splits(folds, f"With {k} folds")
        return folds

    def extend(self, folds: Array, new: Array, saved: Array) -> Array:
        """Folds for the `new` rows too: those of their groups, or else the smallest of `saved`."""
        units = joined(len(folds), self.groups, self.links)
        folds = np.where(new, -1, folds)
        for codes in (self.groups, units):
            if codes is not None:
                home = np.full(codes.max() + 1, -1)
                home[codes[folds >= 0]] = folds[folds >= 0]
                folds = np.where(folds < 0, home[codes], folds)
        if (free := folds < 0).any():
            numbers, sizes = np.unique(saved, return_counts=True)
            share = np.arange(free.sum()) if units is None else renumber(units[free])
            if share.max() >= len(numbers):
                share = split(self.strata[free], len(numbers), share, seed=0)
            folds[free] = numbers[np.argsort(sizes, kind="stable")][share]
        return folds

    def warn_of_splits(self, folds: Array, source: Path | str) -> None:
        """Saved rows never move, so a link that their folds cut can only be reported."""
        for link in self.links:
            if len(link.rows) and (cut := split_groups(folds[link.rows], link.codes)):
                log.warning(
                    f"{source}: {link.name} lie in different folds, in {cut}, so scores are too "
                    "good; new folds would keep them together"
                )
