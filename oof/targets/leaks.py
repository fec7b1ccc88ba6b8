"""Columns of metadata that were derived from the target, and so would leak it."""

import numpy as np

from oof.arrays import Array
from oof.data.names import encode
from oof.data.sheet import Sheet
from oof.spelling import respelt
from oof.targets.base import Truth

FEWEST_ROWS = 10  # on each side of a label, and on average for each value of a column
SLIPS = 0.01  # the share of rows in which a restatement may be wrong
BY_CHANCE = 1e-12


def restated_label(sheet: Sheet, column: str, truth: Truth, rows: Array) -> str | None:
    """A label that the column gives without error. `rows` is each cell's row of the truth."""
    if truth.masks or len(truth.y) < 4 * FEWEST_ROWS:
        return None
    y, codes = truth.y[rows], encode(respelt(sheet.text(column)))
    few = (codes.max() + 1) * FEWEST_ROWS <= len(truth.y)
    numbers = sheet.parse([column])[:, 0] if sheet.is_numeric(column) else None
    known = np.ones(y.shape, bool) if truth.known is None else truth.known[rows]
    if not truth.target.probabilistic:
        for label, values, kept in zip(truth.labels, y.T, known.T, strict=True):
            if few and _are_ranges(codes[kept], values[kept]):
                return label
            if numbers is not None and _same_order(numbers[kept], values[kept]):
                return label
        return None
    yes, no = (y >= 0.5) & known, (y < 0.5) & known
    positives = yes.sum(axis=0)
    rarer = np.minimum(positives, no.sum(axis=0))
    found = np.zeros(len(rarer), bool)
    if few:
        found = np.minimum(_counts(codes, yes), _counts(codes, no)).sum(axis=0) <= SLIPS * rarer
    if numbers is not None and np.isfinite(numbers).all():
        for sign in (1, -1):
            found |= _ends(sign * numbers, yes) < -_ends(-sign * numbers, no)
    found &= rarer >= FEWEST_ROWS
    # One rare class of many may well have a value to itself.
    telling = found.any() and positives[found].sum() >= 0.05 * positives.sum()
    return truth.labels[found.argmax()] if telling else None


def hints_at_label(sheet: Sheet, column: str, truth: Truth, rows: Array) -> bool:
    """Whether some common value, or the lack of a number, always comes with the same answer.
    A column that is filled in once the answer is known looks like this."""
    if not truth.target.probabilistic or truth.masks:
        return False
    codes = encode(respelt(sheet.text(column)))
    if sheet.is_numeric(column) and codes.max() >= FEWEST_ROWS:
        codes = np.isnan(sheet.parse([column])[:, 0]).astype(np.intp)
    yes = truth.y[rows] >= 0.5
    sizes, counts, share = np.bincount(codes)[:, None], _counts(codes, yes), yes.mean(axis=0)
    same = np.where(counts >= (1 - SLIPS) * sizes, share, 1)
    if truth.y.shape[1] == 1:
        same = np.where(counts == 0, 1 - share, same)
    return bool(((same < 0.9) & (same**sizes < BY_CHANCE) & (sizes >= 0.01 * len(codes))).any())


def _counts(codes: Array, marks: Array) -> Array:
    """(codes, labels): how many rows of each code are marked."""
    rows, labels = np.nonzero(marks)
    shape = codes.max() + 1, marks.shape[1]
    return np.bincount(codes[rows] * shape[1] + labels, minlength=np.prod(shape)).reshape(shape)


def _ends(numbers: Array, marks: Array) -> Array:
    """For each label, the largest number of a marked row."""
    order = np.argsort(-numbers)
    return numbers[order][marks[order].argmax(axis=0)]


def _are_ranges(codes: Array, values: Array) -> bool:
    """Whether three or more codes each stand for their own range of the values."""
    count = len(np.unique(codes))
    shuffled = np.random.default_rng(0).permutation(len(codes))  # so that ties have no order
    in_order = codes[shuffled][np.argsort(values[shuffled], kind="stable")]
    changes, by_chance = (np.count_nonzero(np.diff(c)) for c in (in_order, codes[shuffled]))
    return bool(count > 2 and changes < count + SLIPS * by_chance and by_chance > 3 * count)


def _same_order(numbers: Array, values: Array) -> bool:
    """Whether one is a rising or falling function of the other, such as its logarithm."""
    given = np.isfinite(numbers)
    ranks = [np.unique(side[given], return_inverse=True)[1] for side in (numbers, values)]
    if given.sum() < 4 * FEWEST_ROWS or not all(map(np.ptp, ranks)):
        return False
    return bool(abs(np.corrcoef(ranks[0], ranks[1])[0, 1]) > 0.9995)
