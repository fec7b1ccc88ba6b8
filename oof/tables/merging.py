"""Putting tables from different hands together: their shared rows and their folds."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

import numpy as np

from oof.arrays import Array
from oof.data.names import encode
from oof.errors import OutfoldError, some
from oof.folds.registry import same_partition, split_groups
from oof.tables.table import Status

TOLERATED_LOSS = 0.1
log = logging.getLogger("outfold")


def shared_rows(covered: Mapping[str, Array], allowed: Collection[str]) -> Array:
    """A mask of the rows that all tables cover. Tables in `allowed` may cost any number."""
    alike = defaultdict(list)
    for name, mask in covered.items():
        alike[mask.tobytes()].append(name)
    misses = np.sum([~covered[names[0]] for names in alike.values()], axis=0)
    shared = misses == 0
    for names in sorted(alike.values(), key=lambda names: (len(names), covered[names[0]].sum())):
        lost = int(((misses == 1) & ~covered[names[0]]).sum())
        others = lost + int(shared.sum())
        outnumbered = 2 * len(names) <= len(covered)
        if outnumbered and lost > TOLERATED_LOSS * others and not set(names) <= set(allowed):
            raise OutfoldError(
                f"the table {some(names)} lacks {lost:,} of the {others:,} rows that the others "
                "share; remove it, or set partial = true on it to work on the rest"
            )
    if shared.sum() < 2:
        raise OutfoldError(f"the tables {some(covered)} share no rows; keep those of one split")
    if not shared.all():
        log.warning(
            f"Working on the {shared.sum():,} of {len(shared):,} rows that all tables cover"
        )
    return shared


def common_partition(
    stated: Collection[Array], k: int | None, groups: Array | None
) -> Array | None:
    """The sound partition, into k folds if k is given, that most tables were made on."""
    usable = [
        folds
        for folds in stated
        if np.ptp(folds) and k in (None, len(np.unique(folds))) and not split_groups(folds, groups)
    ]
    keys = [encode(folds.tolist()).tobytes() for folds in usable]
    return usable[keys.index(Counter(keys).most_common(1)[0][0])] if usable else None


def status(stated: Array | None, registry: Array | None) -> Status:
    if stated is not None and registry is not None and same_partition(stated, registry):
        return "verified"
    # Rows that one model held out together are safe to stack on any folds.
    return "unverified" if stated is None or not np.ptp(stated) else "foreign"
