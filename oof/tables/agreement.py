"""Whether tables agree with each other on the test rows as they do out of fold.

Other rows, other class shares and averages over folds move all tables together, as far as they
are correlated. A mistake in one file moves that table alone.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from oof.arrays import Array
from oof.tables.summary import Summary, ratio
from oof.targets import Target

RELATED = 0.3  # the least OOF correlation at which one table says anything about another
SHIFT = 0.35  # standard deviations that a table may move without the others
STRETCH = 1.5  # and the factor by which its spread may change
QUORUM = 0.5  # the share of its related tables that must be at odds with a table
ROWS_FOR_ONE_LABEL = 300  # in fewer, a rare label may have no positives to correlate on
ROWS_FOR_SPREAD = 50  # in fewer, one false alarm makes all of a table's spread
OUT_OF_ORDER = "are its rows or its columns in another order?"

Findings = Iterator[tuple[int, str]]  # a table's position, and what is wrong with its values


class Comparison:
    """Of each table with each other one, its witness. Arrays are (labels, table, witness)."""

    def __init__(
        self,
        oof: Summary,
        test: Summary,
        names: Sequence[str],
        labels: Sequence[str],
        target: Target,
    ) -> None:
        self.oof, self.test, self.names, self.labels, self.target = oof, test, names, labels, target
        self.noise = 1 / np.sqrt(min(oof.rows, test.rows))
        self.others = ~np.eye(len(names), dtype=bool)
        self.related = (oof.correlation > RELATED) & self.others
        soft = oof.trait("nearly hard") < 0.6  # values at 0 or 1 stay there when the others move
        self.scalable = self.related & soft & soft[:, None]
        unit = np.maximum(oof.spread, 0.5 * target.probabilistic)
        self.shift = ratio(test.mean - oof.mean, unit).T[:, :, None]
        self.stretch = ratio(test.spread, oof.spread).T[:, :, None]

    def disagreements(self) -> Findings:
        """The likeliest culprit comes first."""
        yield from self._lost_correlation()
        yield from self._lost_top_class()
        yield from self._other_spread()
        yield from self._other_level()
        yield from self._copies()

    def _lost_correlation(self) -> Findings:
        was, now, stretch = self.oof.correlation, self.test.correlation, self.stretch
        # Rows of one class correlate less, but then the tables lie no further apart.
        apart = stretch**2 + _theirs(stretch) ** 2 - 2 * now * stretch * _theirs(stretch)
        further = apart > 2 * (1 - was) * (1 + 4 * self.noise) + 0.7 * was
        usual_rows = np.abs(_theirs(self.shift)) < 0.4
        lost = further & (now < np.where(usual_rows, 0.6, 0.25) * was - 3 * self.noise)
        # One label among many is doubted only if nothing else has changed.
        kept = ((now > 0.8 * was) & self.related).sum(axis=0) > 0.6 * self.related.sum(axis=0)
        alone = lost & usual_rows.all(axis=0) & kept & (now < was - 0.4)
        alone &= self.test.rows >= ROWS_FOR_ONE_LABEL
        measurable = (was > np.clip(5 * self.noise, 0.1, RELATED)) & self.others
        for place in (*self._culprits(lost, measurable, every_label=True), *self._culprits(alone)):
            label, table, witness = place
            inverted = now[place] < -was[place] / 2
            yield (
                table,
                f"for {self.labels[label]!r} correlate {now[place]:.2f} with those of "
                f"{self.names[witness]!r}, and {was[place]:.2f} out of fold "
                f"({'is one of them 1 - p, or negated?' if inverted else OUT_OF_ORDER})",
            )

    def _lost_top_class(self) -> Findings:
        """Among many classes, most of a column is noise, and the top class is what tables share."""
        was, now = self.oof.same_top, self.test.same_top
        lost = now < was / 4 - 2 * self.noise * np.sqrt(was)
        among = (was > 0.05) & self.others & (self.target.activation == "softmax")
        for _, table, witness in self._culprits(lost[None], among[None]):
            yield (
                table,
                f"name the same class as {self.names[witness]!r} in {now[table, witness]:.0%} of "
                f"the rows, and in {was[table, witness]:.0%} out of fold ({OUT_OF_ORDER})",
            )

    def _other_spread(self) -> Findings:
        """With a correlation of r, noise lets two spreads differ by a factor from r to 1 / r."""
        stretch, probabilistic = self.stretch, self.target.probabilistic
        wider, narrower = (pick(stretch, _theirs(stretch)) for pick in (np.maximum, np.minimum))
        apart = wider * self.test.correlation * self.oof.correlation
        scaled = (apart > STRETCH * np.exp(3 * self.noise) * narrower) & (wider > 0.6)
        if probabilistic and self.test.rows < ROWS_FOR_SPREAD:
            return
        for label, table, witness in self._culprits(scaled, self.scalable, probabilistic):
            yield (
                table,
                f"are on another scale: they spread {stretch[label, table, 0]:.2g} times as widely "
                f"as out of fold, and those of {self.names[witness]!r} "
                f"{stretch[label, witness, 0]:.2g} times",
            )

    def _other_level(self) -> Findings:
        """Where a table moves by d, one that correlates r with it should move by about r * d."""
        was, shift = self.oof.correlation, self.shift
        alone = 0.75 * was * np.abs(shift) - np.sign(shift) * _theirs(shift)
        moved = alone > SHIFT + 4 * self.noise * np.sqrt(1 - np.minimum(was, 0.9))
        for label, table, witness in self._culprits(
            moved, self.scalable, self.target.probabilistic
        ):
            yield (
                table,
                f"are on another scale: they lie {shift[label, table, 0]:+.1f} standard deviations "
                f"from the OOF values, and those of {self.names[witness]!r} "
                f"{shift[label, witness, 0]:+.1f}",
            )

    def _copies(self) -> Findings:
        quantiles = self.test.quantiles
        varied = ((np.diff(quantiles) > 0).sum(axis=2) > 20).any(axis=1)
        equal = np.array([(quantiles == own).all(axis=(1, 2)) for own in quantiles])
        equal &= (self.test.correlation.max(axis=0) > 0.9999) & self.others & varied
        for table, witness in np.argwhere(equal & (self.oof.correlation.max(axis=0) < 0.999))[::-1]:
            yield table, f"are a copy of those of {self.names[witness]!r}, unlike its OOF values"

    def _culprits(
        self, at_odds: Array, among: Array | None = None, every_label: bool = False
    ) -> Iterator[tuple[int, int, int]]:
        """The label, table and witness, for each table at odds with most that it is `among`."""
        among = self.related if among is None else among
        at_odds = at_odds & among
        votes = ratio(at_odds.sum(axis=2), among.sum(axis=2))
        overall = votes.max(axis=0)
        if every_label:
            overall = ratio(votes.sum(axis=0), among.any(axis=2).sum(axis=0))
        moved = (np.abs(self.shift) + np.abs(np.log(self.stretch + 1e-3))).mean(axis=(0, 2))
        for table in np.lexsort((-moved, -overall)).tolist():
            if overall[table] >= QUORUM:
                label = int(votes[:, table].argmax())
                closeness = at_odds[label, table] * (2 + self.oof.correlation[label, table])
                yield label, table, int(closeness.argmax())


def _theirs(values: Array) -> Array:
    return values.transpose(0, 2, 1)
