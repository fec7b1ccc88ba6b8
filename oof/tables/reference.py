"""The one check that holds test predictions to the OOF predictions of the same models.

No score protects the test side, so a file that was saved wrongly would go into the submission
unnoticed. Recipes, exports and `Stacker` all check through `OofReference`.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np

from oof.arrays import Array
from oof.data.names import locate, pick
from oof.errors import OutfoldError
from oof.tables.agreement import RELATED, Comparison
from oof.tables.in_sample import class_gaps, explained_shares, gap_filled, spread_lost
from oof.tables.rewrites import REORDERED, drift, plain_mistake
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
    explained: Array  # see `explained_shares`

    @classmethod
    def of(cls, tables: Tables, truth: Truth) -> Self:
        counts = np.abs(truth.y[sampled_rows(tables)]).sum(axis=0)
        labels = pick(truth.labels, np.sort(np.argsort(-counts, kind="stable")[:MOST_LABELS]))
        summary = Summary.of(tables, labels, truth.target)
        gaps, explained = (of(tables, labels, truth) for of in (class_gaps, explained_shares))
        return cls(list(tables), labels, truth.target, summary, gaps, explained)

    def check(
        self,
        tables: Tables,
        remedy: str = "set `check_test = false` on the table",
        trusted: Collection[str] = (),
        trained: Collection[str] = (),
        named: Collection[str] = (),
    ) -> None:
        """Stop at test predictions that are unlike the OOF ones. Any of the tables may be given.

        `trusted` tables are left out. `trained` ones, whose two sides outfold made itself, are
        not doubted, but the others are held to them. `remedy` says how to skip this check.
        `named` tables came with a column named after each label.
        """
        given = {name: table for name, table in tables.items() if name not in trusted}
        scored = {name: given[name] for name in self.names if name in given}
        if set(given) <= set(trained) or len(next(iter(given.values()))[1]) < FEWEST_ROWS:
            return
        unscored = {name: table for name, table in given.items() if name not in scored}
        for name, cause in chain(self._mistakes(scored, named), self._unscored(unscored, scored)):
            if name not in trained:
                raise OutfoldError(
                    f"the test predictions of {name!r} {cause}; save them again, or if they are "
                    f"right, {remedy}"
                )

    def _mistakes(self, tables: Tables, named: Collection[str]) -> Iterator[tuple[str, str]]:
        if not tables:
            return
        names, target = list(tables), self.target
        at = locate(names, self.names)
        oof = self.summary.take(at)
        test = Summary.of(tables, self.labels, target, oof)
        for table, name in enumerate(names):
            if cause := plain_mistake(oof, test, table, target):
                yield name, cause
        drifts = [drift(oof, test, table, target) for table in range(len(names))]
        for table, cause in Comparison(oof, test, names, self.labels, target).disagreements():
            yield names[table], drifts[table].cause or cause
        # When all tables move, a few may resemble a mistake by chance, but not most of them.
        common = 2 * sum(bool(each.cause) for each in drifts) > len(names)
        least = min(each.distance for each in drifts)
        for name, each in zip(names, drifts, strict=True):
            # Classes that trade their shares look like swapped columns, unless those are named.
            innocent = each.cause == REORDERED and name in named and target.activation == "softmax"
            if each.cause and ((common and not innocent) or each.distance > 3 * least):
                yield name, each.cause
        for table, cause in chain(
            gap_filled(self.gaps[at], test), spread_lost(self.explained[at], oof, test)
        ):
            yield names[table], cause

    def _unscored(self, tables: Tables, scored: Tables) -> Iterator[tuple[str, str]]:
        """A table with no OOF side is held to that of another, as far as that can be fair."""
        for name, table in tables.items() if scored else ():
            model = next(iter(scored))
            oof = self.summary.take(locate([model, *scored], self.names))
            test = Summary.of({name: table, **scored}, self.labels, self.target, oof)
            covered = locate(self.labels, table[0]) >= 0
            if covered.all() and (cause := plain_mistake(oof, test, 0, self.target)):
                yield name, cause
            correlations = test.correlation[covered, 0, 1:].max(axis=1)
            if covered.any() and correlations.mean() < RELATED - 3 / np.sqrt(test.rows):
                yield name, f"correlate only {correlations.mean():.2f} with the other tables'"

    def save(self, folder: Path) -> None:
        own: dict[str, Any] = {"names": self.names, "labels": self.labels}
        own |= {"target": self.target.name, "gaps": self.gaps, "explained": self.explained}
        own |= self.summary.arrays()
        np.savez(folder / FILE, **own)

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """None for an export of format 1, which has no reference."""
        if not (folder / FILE).exists():
            return None
        with np.load(folder / FILE) as saved:
            arrays = dict(saved)
        names, labels, target = (arrays.pop(key).tolist() for key in ("names", "labels", "target"))
        gaps, explained = arrays.pop("gaps"), arrays.pop("explained")
        return cls(names, labels, TARGETS[target], Summary(**arrays), gaps, explained)
