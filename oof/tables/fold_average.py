"""The mean of one model's test predictions from several folds, each of which is checked."""

from collections.abc import Iterator

import numpy as np

from oof.arrays import Array
from oof.data.names import locate
from oof.errors import OutfoldError, some
from oof.tables.sanity import unit_columns
from oof.tables.summary import sample_of
from oof.tables.table import Predictions

FEWEST_ROWS = 50  # to tell a fold that is unlike the others


def fold_average(source: str, parts: Iterator[Predictions], check: bool) -> Predictions:
    """One part is in memory at a time."""
    first = next(parts)
    ids, total, rows = first.ids, first.values, sample_of(*first.values.shape)
    samples = [total[rows]]
    for part in parts:
        at = locate(ids, part.ids)
        if len(part.ids) != len(ids) or (at < 0).any():
            short = some(sorted(set(ids) ^ set(part.ids)))
            raise OutfoldError(f"{source}: only some of the files have {short}; save them again")
        total = np.add(total, part.values[at], dtype=float)
        samples.append(part.values[at[rows]])
    if len(samples) == 1:
        return first
    if check and len(rows) >= FEWEST_ROWS and (odd := _odd_fold(samples)):
        raise OutfoldError(
            f"{source}: of its {len(samples)} folds, {odd}; save that fold again or leave it out, "
            "or if it is right, set `check_test = false` on the table"
        )
    return Predictions(source, ids, (total / len(samples)).astype(np.float32))


def _odd_fold(samples: list[Array]) -> str | None:
    """In the mean, a fold that was never filled or is out of order would only blur the rest."""
    varied = np.array([np.ptp(sample, axis=0).any() for sample in samples])
    # A small batch of a model with few distinct values may be constant by right.
    if not varied.all() and max(len(np.unique(sample)) for sample in samples) > FEWEST_ROWS / 2:
        return f"number {varied.argmin() + 1} is the same in every row" if varied.any() else None
    if len(samples) < 3 or not varied.all():
        return None
    units = np.array([unit_columns(sample).ravel() for sample in samples])
    correlation = units @ units.T / samples[0].shape[1]
    np.fill_diagonal(correlation, -1)
    closest = correlation.max(axis=1)
    if np.median(closest) > 0.6 and closest.min() < np.median(closest) / 4:
        return f"number {closest.argmin() + 1} is unlike the others, as if in another order"
    return None
