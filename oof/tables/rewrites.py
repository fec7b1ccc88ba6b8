"""Known mistakes in saving test predictions, told from one table's values alone."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from oof.arrays import Array
from oof.tables.summary import FEWEST_ROWS, INNER, LEVELS, Summary, linked, ratio
from oof.targets import Target

RARE = 1e-6  # the chance below which luck is no explanation
FAR = 0.4  # standard deviations between the two sides' quantiles
CLOSER = 4  # how many times nearer a mistake must bring them, to be the explanation
FOLD_COUNTS = (3, 4, 5, 6, 7, 8, 10)
REORDERED = "look like its OOF values with the columns in another order"


@dataclass(frozen=True)
class Drift:
    """How far a table's test values lie from its OOF values, and any mistake that explains it."""

    distance: float  # in standard deviations
    cause: str | None = None


def plain_mistake(oof: Summary, test: Summary, table: int, target: Target) -> str | None:
    """What is wrong with a table's test values, if no choice of rows could give the like."""
    rows = int(test.rows)
    zeros, maxima = test.trait("zero")[table], test.row_maxima[table]
    if zeros * rows >= 5 and zeros > 0.05:
        # Rounding and clipping turn whatever is below the least other value into a zero.
        least = maxima[maxima > 0].min(initial=np.inf) if zeros < 1 else 0.005
        expected = np.mean(oof.row_maxima[table, INNER] < least) * (maxima[0] >= 0)
        if zeros > 8 * max(expected, oof.trait("zero")[table]):
            return f"are zero in {zeros:.0%} of the rows, as if never filled in"

    # In a few rows, or in rows of one class, rounding alone could make the values hard.
    mixed = rows >= 100 and test.trait("constant")[table] < 1
    hard_before = "hard" if mixed else "nearly hard"
    for trait, oof_trait, cause in (
        ("constant", "constant", "are the same in every row, as in a sample submission"),
        ("hard", hard_before, "are hard 0/1 labels, where the OOF values are probabilities"),
        ("squashed", "squashed", f"look as if the {target.activation} was applied twice"),
        ("inverted", "inverted", "look like 1 - p"),
    ):
        share = oof.trait(oof_trait)[table]
        likeliest = 10 * share / (1 + 9 * share)  # as in a batch of one class
        if test.trait(trait)[table] == 1 and max(likeliest, 0.2) ** (rows - 1) < RARE:
            return cause

    if rows >= 50 and (unfilled := _left_at_default(oof, test, table, target)):
        return unfilled

    was, now = (side.trait("unlike ranks")[table] for side in (oof, test))
    sampling = 0.7 / np.sqrt(rows) * (rows >= FEWEST_ROWS)  # some ranks were not looked at
    if rows >= 50 and now < 0.002 + sampling + 0.6 / rows and was > 0.08:
        return "are evenly spread, like ranks, and the OOF values are not"

    was, now = (side.trait("total")[table] for side in (oof, test))
    if abs(was - 1) < 0.03 and now > 1.3:
        return f"add up to about {now:.2g} in a row, and the OOF values to 1 (was it a sigmoid?)"

    usual_top = oof.row_maxima[table, -3]
    if target.activation == "sigmoid" and rows >= 200 and usual_top > 0.5:
        for k in FOLD_COUNTS:
            if 0.85 * usual_top < k * maxima[-3] <= k * maxima[-1] < 1.001:
                return f"end at 1/{k}, as if divided by {k} folds once too often"

    before, after = oof.quantiles[table], test.quantiles[table]
    middle = after[:, len(LEVELS) // 2]
    outside = ((middle < before[:, 0]) | (middle > before[:, -1])) & (oof.spread[table] > 0)
    stretch = ratio(after[:, INNER].std(axis=1), before[:, INNER].std(axis=1))
    if not target.probabilistic and (odd := outside & ((stretch > 3) | (stretch < 0.1))).any():
        label = odd.argmax()
        return (
            f"are on another scale, around {middle[label]:.3g} where the OOF values run from "
            f"{before[label, 0]:.3g} to {before[label, -1]:.3g}"
        )
    return None


def _left_at_default(oof: Summary, test: Summary, table: int, target: Target) -> str | None:
    """A column, or some rows, that still hold what the array or the sample began with."""
    before, after = oof.quantiles[table, :, INNER], test.quantiles[table]
    rounding = 10.0 ** -test.trait("digits")[table]
    constant = np.ptp(after, axis=1) < 1e-20
    varied = (np.diff(before) > 0).mean(axis=1) > 0.9
    if (constant & varied & (np.abs(before - after[:, :1]) > rounding).all(axis=1)).any():
        return "have a column that is the same in every row, as if never filled in"

    share, maxima = test.trait("constant")[table], test.row_maxima[table, INNER]
    if target.probabilistic and share > 0.1:
        # Even odds are what a sample holds, and what logits left at zero give.
        for even in (0.5, 1 / len(after)):
            usual = np.mean(np.abs(oof.row_maxima[table, INNER] - even) < 0.01)
            if np.mean(np.abs(maxima - even) < 1e-6) > max(0.1, 8 * usual) and even < 1:
                return f"are {even:.2g} in {share:.0%} of the rows, as if never filled in"
    return None


def drift(oof: Summary, test: Summary, table: int, target: Target) -> Drift:
    """Tries each known mistake on the OOF values, to see if it gives the test values."""
    if not (covered := oof.spread[table] > 0).any():
        return Drift(0)
    before, after = (side.quantiles[table, covered].astype(float) for side in (oof, test))
    digits = int(min(side.trait("digits")[table] for side in (oof, test)))

    def comparable(quantiles: Array) -> Array:
        return linked(quantiles[:, INNER].round(digits), target, 10.0**-digits)

    usual, found = comparable(before), comparable(after)
    unit = np.maximum(usual.std(axis=1), 0.5 if target.probabilistic else 1e-30)
    noise = 1 / np.sqrt(min(test.rows, oof.rows))
    distances, far = np.abs(usual - found).mean(axis=1) / unit, FAR + 4 * noise
    # A regression's targets have units of their own; probabilities are all mistreated alike.
    judged = (distances == distances.max()) | target.probabilistic
    distance = distances[judged].mean()
    if distances.max() > far and _fits_another_order(usual, found, far * unit.min()):
        return Drift(distance, REORDERED)
    if distance < far:
        return Drift(distance)

    # The shape must fit too, or any small values would pass for large ones divided.
    width = np.maximum(found.std(axis=1) / unit, 0.5 * target.probabilistic)[judged].mean()
    best, least = None, min(distance / CLOSER, (0.3 + 2 * noise) * width)
    with np.errstate(all="ignore"):
        for cause, values in _mistaken(before[judged], after[judged], target):
            rewritten = comparable(np.sort(values))
            left = (np.abs(rewritten - found[judged]).mean(axis=1) / unit[judged]).mean()
            if left < least:
                best, least = f"look like {cause}", left
    return Drift(distance, best)


def _mistaken(oof: Array, test: Array, target: Target) -> Iterator[tuple[str, Array]]:
    """Each known mistake, and what it makes of the OOF quantiles."""
    if target.probabilistic:
        yield "1 - p, the probability of the other class", 1 - oof
        for k in FOLD_COUNTS:
            yield f"logits summed over about {k} folds, not averaged", _times_logits(oof, k)
            yield f"logits divided by about {k} once too often", _times_logits(oof, 1 / k)
        for k in (2, *FOLD_COUNTS):
            if test.max() <= 1.001 / k < oof.max() / 1.5:
                yield f"probabilities divided by about {k} once too often", oof / k
        return
    for k in (*FOLD_COUNTS, 100, 1000):
        yield f"the OOF values times {k}, as in a sum over folds or another unit", oof * k
        yield f"the OOF values divided by {k}", oof / k
    for logarithm in (np.log1p, np.log, np.log10):
        yield "logarithms of the OOF values", logarithm(oof)
    yield "exponentials of the OOF values", np.expm1(oof)
    mean, spread = oof[:, INNER].mean(), oof[:, INNER].std()
    if abs(test[:, INNER].mean()) < 0.15:
        yield "standardised values", (oof - mean) / spread
    if abs(mean) > 3 * spread:
        yield "values less their mean", oof - mean
        # So far from zero, no real shift would change the level and the spread alike.
        yield "the OOF values times 2, as in a sum of two predictions", oof * 2
        yield "the OOF values divided by 2", oof / 2
        yield "the OOF values negated", -oof


def _times_logits(p: Array, factor: float) -> Array:
    return p**factor / (p**factor + (1 - p) ** factor)


def _fits_another_order(oof: Array, test: Array, far: float) -> bool:
    """Whether some test columns are much more like other OOF columns than like their own."""
    cost = np.abs(test[:, None] - oof[None]).mean(axis=2)
    if (cost.diagonal() < CLOSER * cost.min(axis=1)).all():
        return False
    from scipy.optimize import linear_sum_assignment

    own, best = linear_sum_assignment(cost)
    stay, move = cost[own, own][own != best], cost[own, best][own != best]
    return stay.max(initial=0) > far and stay.sum() > CLOSER * move.sum()
