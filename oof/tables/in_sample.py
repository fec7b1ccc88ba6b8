"""Signs that a model was fitted on the very rows that its OOF table predicts."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from oof.arrays import Array
from oof.data.names import locate
from oof.errors import OutfoldError
from oof.tables.sanity import unit_columns
from oof.tables.summary import INNER, Summary, Tables, ratio, sampled_rows
from oof.targets import Truth

FEWEST_CASES = 20  # of a label's positives, and of its negatives
JUDGED_LABELS = 8
FLAWLESS = 0.001  # 1 - AUC
FLAWED = 0.03
DOUBTFUL = 0.1  # the mean probability given to the wrong class
UNSURE = 0.05  # a lower probability is a plain no, however far it has moved
IN_GAP = 0.15  # of the test rows, where under 2% of the OOF rows are


def refuse_in_sample(
    tables: Tables,
    truth: Truth,
    remedy: str = "set `check_oof = false` on the table",
    trusted: Collection[str] = (),
) -> None:
    """Stop at a table that ranks every row rightly where the others cannot, though its own
    probabilities expect many mistakes. A model that is really so good is also sure of it."""
    if not truth.target.probabilistic or len(tables) < 2 or set(tables) <= set(trusted):
        return
    counts = truth.y[sampled_rows(tables)].sum(axis=0)
    labels = [truth.labels[at] for at in np.argsort(-counts, kind="stable")[:JUDGED_LABELS]]
    errors, doubts = {}, {}
    for name, cases in zip(tables, _by_class(tables, labels, truth), strict=True):
        if split := list(filter(None, cases)):
            errors[name] = np.mean([_misranked(no, yes) for no, yes in split])
            doubts[name] = np.mean([_doubt(no, yes) for no, yes in split])
    honest = [error for error in errors.values() if error > 10 * FLAWLESS]
    for name, error in errors.items():
        alone = honest and min(honest) > FLAWED and 2 * len(honest) >= len(errors)
        if alone and error < FLAWLESS and doubts[name] > DOUBTFUL and name not in trusted:
            raise OutfoldError(
                f"the table {name!r} looks fitted on its own rows: its AUC is {1 - error:.4f}, "
                f"and the others reach {1 - min(honest):.3f}; predict each row with a model that "
                f"did not train on it, or if that is so already, {remedy}"
            )


def class_gaps(tables: Tables, labels: Sequence[str], truth: Truth) -> Array:
    """(tables, labels, 3): the value above 99% of the negatives, that below 98% of the positives,
    and the positives' median. All are NaN, unless most labels have a gap between the first two."""
    gaps = np.full((len(tables), len(labels), 3), np.nan)
    for own, cases in zip(gaps, _by_class(tables, labels, truth), strict=True):
        for label, split in enumerate(cases):
            if split:
                no, yes = split
                low = max(no[-1 - len(no) // 100], UNSURE)
                own[label] = low, yes[len(yes) // 50], yes[len(yes) // 2]
        wide = own[:, 0] < own[:, 1]
        own[~wide | (2 * wide.sum() <= max(sum(map(bool, cases)), len(labels) / 2))] = np.nan
    return gaps


def gap_filled(gaps: Array, test: Summary) -> Iterator[tuple[int, str]]:
    """The tables whose test values often fall between the classes, where few OOF values do."""
    judged, noise = np.isfinite(gaps[..., 0]).sum(axis=1), 1 / np.sqrt(test.rows)
    above = (test.quantiles[:, :, None, INNER] > gaps[..., None]).mean(axis=3).sum(axis=1)
    over_no, over_yes, over_median = ratio(above, judged[:, None]).T
    # Half of any positives should pass their median, unless it is too near 1 to be stable.
    hesitant = ~(gaps[..., 2] > 0.9).any(axis=1)
    lacking = hesitant & (over_no > 5 * over_median + 0.03 + noise)
    filled = lacking | (over_no - over_yes > IN_GAP + noise)
    if filled.all() and len(filled) > 1:  # harder rows for all of them
        return
    for table in np.flatnonzero(filled).tolist():
        yield (
            table,
            "often fall between the two sides into which its OOF values split the classes "
            "perfectly, as when a model was fitted on its own rows",
        )


def explained_shares(tables: Tables, labels: Sequence[str], truth: Truth) -> Array:
    """(tables, labels): a regression's squared correlation with the truth, or else zeros."""
    shares, rows = np.zeros((len(tables), len(labels))), sampled_rows(tables)
    if not truth.target.probabilistic:
        y = unit_columns(truth.y[np.ix_(rows, locate(labels, truth.labels))])
        for share, (own, values) in zip(shares, tables.values(), strict=True):
            at = locate(labels, own)
            share[:] = (unit_columns(values[np.ix_(rows, at)]) * y).sum(axis=0) ** 2 * (at >= 0)
    return shares


def spread_lost(explained: Array, oof: Summary, test: Summary) -> Iterator[tuple[int, str]]:
    """The regression tables that are far ahead out of fold, and whose test values vary too little
    to be as good. Averaging over folds removes noise, never what a table knows of the truth."""
    kept, noise = ratio(test.spread, oof.spread) ** 2, 2 / np.sqrt(min(test.rows, oof.rows))
    in_place = np.abs(test.mean - oof.mean) < oof.spread / 3
    for table, label in np.argwhere(in_place & (kept < explained * (0.9 - noise))).tolist():
        behind = (1 - explained[:, label] > 2.5 * (1 - explained[table, label])) & (
            kept[:, label] > 0
        )
        # Rows with a narrower truth would narrow the others too.
        due = oof.correlation[label, table] ** 2 * (1 - kept[table, label])
        if 2 * behind.sum() >= len(behind) and (1 - kept[:, label] < due / 2)[behind].any():
            yield (
                table,
                f"vary too little to explain {explained[table, label]:.0%} of the target, as its "
                "OOF values do, as when a model was fitted on its own rows",
            )


def _by_class(
    tables: Tables, labels: Sequence[str], truth: Truth
) -> Iterator[list[tuple[Array, Array] | None]]:
    """For each table and label, the sorted values of the negatives and of the positives."""
    rows = sampled_rows(tables)
    positive = truth.y[np.ix_(rows, locate(labels, truth.labels))].T > 0.5
    counts = positive.sum(axis=1)
    enough = (np.minimum(counts, len(rows) - counts) >= FEWEST_CASES) & truth.target.probabilistic
    for own, values in tables.values():
        at = locate(labels, own)
        columns = values[np.ix_(rows, at)].T
        yield [
            (np.sort(column[~yes]), np.sort(column[yes])) if judged else None
            for column, yes, judged in zip(columns, positive, enough & (at >= 0), strict=True)
        ]


def _misranked(no: Array, yes: Array) -> float:
    """1 - AUC."""
    below = np.searchsorted(no, yes, "left") + np.searchsorted(no, yes, "right")
    return float(1 - below.mean() / 2 / len(no))


def _doubt(no: Array, yes: Array) -> float:
    """0 for values that hardly vary within a class, as under label smoothing."""
    varied = no.std() + yes.std() > 0.15 * (yes.mean() - no.mean())
    return float(no.mean() + 1 - yes.mean()) / 2 * varied
