"""Aligned tables, as the second level takes them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from oof.arrays import Array
from oof.errors import OutfoldError, some
from oof.targets import Target

CHUNK_CELLS = 1_000_000
MAX_CELLS = 2_500_000_000  # rows x labels x tables; with the limit on labels, it fits 64 GB


@dataclass(frozen=True)
class Inputs:
    values: Array  # (tables, rows, labels)
    extra: Array  # (rows, columns) of metadata
    filled: tuple[int, ...] = ()  # the tables that borrow some labels from the others

    def take(self, rows: Array | slice, tables: slice = slice(None)) -> "Inputs":
        return Inputs(self.values[tables, rows], self.extra[rows])


def gather(
    tables: Mapping[str, tuple[Sequence[str], Array]],
    labels: Sequence[str],
    target: Target,
    extra: Array | None = None,
    foreign: int = 0,
) -> Inputs:
    """From each table's labels and values. Where a table lacks a label, it takes the mean of
    the tables that have it, so that a specialist needs no special handling later.
    The last `foreign` tables lend nothing."""
    rows = len(next(iter(tables.values()))[1])
    check_size(rows, len(labels), len(tables))
    values = np.zeros((len(tables), rows, len(labels)), np.float32)
    covered = np.zeros((len(tables), 1, len(labels)), bool)
    position = {label: column for column, label in enumerate(labels)}
    for table, (own, predictions) in enumerate(tables.values()):
        if own != labels:  # a helper target trains its model, and goes no further
            kept = [at for at, label in enumerate(own) if label in position]
            own, predictions = [own[at] for at in kept], predictions[:, kept]
        columns = slice(None) if own == labels else [position[label] for label in own]
        values[table][:, columns], covered[table][:, columns] = predictions, True
    if not covered.all():
        lenders = slice(len(tables) - foreign)
        counts = covered[lenders].sum(axis=0, dtype=np.float32)
        if missing := [label for label in labels if not counts[0, position[label]]]:
            raise OutfoldError(f"no stacked table predicts {some(missing)}; add one that does")
        np.copyto(values, values[lenders].sum(axis=0) / counts, where=~covered)
    extra = np.zeros((rows, 0), np.float32) if extra is None else extra
    for each in values:
        each[:] = by_chunks(target.normalise, each)
    return Inputs(values, extra, tuple(np.flatnonzero(~covered.all(axis=(1, 2))).tolist()))


def check_size(rows: int, labels: int, tables: int) -> None:
    if rows * labels * tables > MAX_CELLS:
        raise OutfoldError(
            f"{rows:,} rows x {labels:,} labels x {tables:,} tables is past the limit of "
            f"{MAX_CELLS:,} cells; average similar tables first, or use fewer"
        )


def by_chunks(function: Callable[[Array], Array], values: Array) -> Array:
    """A function from (..., rows, labels) to (rows, labels), on a few rows at a time."""
    made = np.empty(values.shape[-2:], np.float32)
    step = max(CHUNK_CELLS * len(made) // max(values.size, 1), 64)
    for start in range(0, len(made), step):
        made[start : start + step] = function(values[..., start : start + step, :])
    return made


def sample_of(rows: Array, most: int) -> Array:
    """At most so many of these row numbers, in order. A stride could follow the classes."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
