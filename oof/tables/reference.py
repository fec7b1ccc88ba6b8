"""The one check that holds test predictions to the OOF predictions of the same models.

No score protects the test side, so a file that was saved wrongly would go into the submission
unnoticed. Recipes, exports and `Stacker` all check through `OofReference`.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from oof.arrays import Array
from oof.data.names import locate, pick
from oof.errors import OutfoldError
from oof.tables.agreement import Comparison
from oof.tables.in_sample import class_gaps, gap_filled
from oof.tables.rewrites import drift, plain_mistake
from oof.tables.summary import Summary, Tables, sampled_rows
from oof.targets import TARGETS, Target, Truth

FILE = "reference.npz"
MOST_LABELS = 64  # the commonest are compared one by one
FEWEST_ROWS = 10  # fewer say nothing about a table


@dataclass(frozen=True)
class OofReference:
    """What the tables look like out of fold. It holds no row and no label of any row."""

    names: Sequence[str]
    labels: Sequence[str]
    target: Target
    summary: Summary
    gaps: Array  # see `class_gaps`

    @classmethod
    def of(cls, tables: Tables, truth: Truth) -> Self:
        counts = np.abs(truth.y[sampled_rows(tables)]).sum(axis=0)
        labels = pick(truth.labels, np.sort(np.argsort(-counts, kind="stable")[:MOST_LABELS]))
        summary = Summary.of(tables, labels, truth.target)
        return cls(list(tables), labels, truth.target, summary, class_gaps(tables, labels, truth))

    def check(
        self,
        tables: Tables,
        remedy: str = "set `check_test = false` on the table",
        trusted: Collection[str] = (),
        trained: Collection[str] = (),
    ) -> None:
        """Stop at test predictions that are unlike the OOF ones. Any of the tables may be given.

        `trusted` tables are left out. `trained` ones, whose two sides outfold made itself, are
        not doubted, but the others are held to them. `remedy` says how to skip this check.
        """
        names = [name for name in self.names if name in tables and name not in trusted]
        if set(names) <= set(trained) or len(tables[names[0]][1]) < FEWEST_ROWS:
            return
        for name, cause in self._mistakes({name: tables[name] for name in names}):
            if name not in trained:
                raise OutfoldError(
                    f"the test predictions of {name!r} {cause}; save them as the OOF ones were "
                    f"saved, or if they are right, {remedy}"
                )

    def _mistakes(self, tables: Tables) -> Iterator[tuple[str, str]]:
        names, target = list(tables), self.target
        at = locate(names, self.names)
        oof = self.summary.take(at)
        test = Summary.of(tables, self.labels, target, oof)
        for table, name in enumerate(names):
            if cause := plain_mistake(oof, test, table, target):
                yield name, cause
        for table, cause in gap_filled(self.gaps[at], test):
            yield names[table], cause

        drifts = [drift(oof, test, table, target) for table in range(len(names))]
        for table, cause in Comparison(oof, test, names, self.labels, target).disagreements():
            yield names[table], drifts[table].cause or cause
        # When all tables move, a few may resemble a mistake by chance, but not most of them.
        common = 2 * sum(bool(each.cause) for each in drifts) > len(names)
        least = min(each.distance for each in drifts)
        for name, each in zip(names, drifts, strict=True):
            if each.cause and (common or each.distance > 3 * least):
                yield name, each.cause

    def save(self, folder: Path) -> None:
        own = {"names": self.names, "labels": self.labels, "target": self.target.name}
        np.savez(folder / FILE, **own, gaps=self.gaps, **self.summary.arrays())  # type: ignore[arg-type]

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """None for an export of format 1, which has no reference."""
        if not (folder / FILE).exists():
            return None
        with np.load(folder / FILE) as saved:
            arrays = dict(saved)
        names, labels, target = (arrays.pop(key).tolist() for key in ("names", "labels", "target"))
        gaps = arrays.pop("gaps")
        return cls(names, labels, TARGETS[target], Summary(**arrays), gaps)
