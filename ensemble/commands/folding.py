"""A fold registry from a labels file alone, and a view of its balance."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ensemble.commands.checking import read_any_truth
from oof.arrays import Array
from oof.data.metadata import Metadata
from oof.data.names import locate
from oof.errors import OutfoldError
from oof.folds import registry
from oof.folds.counts import balance_table
from oof.folds.splitters import split
from oof.targets.labels import Labels

log = logging.getLogger("outfold")


def make_registry(
    path: Path,
    output: Path,
    id_column: str | None,
    target: Sequence[str],
    task: str | None,
    k: int,
    group: str | None,
    group_overlaps: bool,
    images: Sequence[Path],
    stratify: Sequence[str],
    seed: int,
    force: bool,
) -> str:
    """Write the folds, and return their balance in words."""
    labels = Labels.open(path, id_column, target, [group, *stratify])
    kind, listed, _ = read_any_truth(labels, task)
    truth, metadata = listed.by_id(), Metadata([labels.sheet], labels.id)
    groups = metadata.groups(group, truth.ids) if group else None
    if group_overlaps:
        folders = images or [path if path.is_dir() else path.parent]
        groups = _with_overlaps(kind.images_of(truth.ids, folders), groups)
    strata = [
        truth.target.strata(truth.y),
        *(metadata.strata(name, truth.ids) for name in stratify),
    ]
    folds = split(np.hstack(strata), k, groups, seed)
    name = registry.fingerprint(truth.ids, folds)
    if (
        output.is_file()
        and output.stat().st_size
        and not force
        and _saved_fingerprint(output, labels.id) != name
    ):
        raise OutfoldError(
            f"{output}: it holds other folds, which tables may rely on; name another file, or "
            "pass --force"
        )
    registry.write_registry(output, listed.ids, folds[locate(listed.ids, truth.ids)])
    return f"{balance_table(truth, folds)}\nWrote {output}, fingerprint {name}"


def _with_overlaps(images: list[list[Path]], groups: Array | None) -> Array:
    from oof.matching import overlap_groups

    counts = [len(paths) for paths in images]
    owners = np.repeat(np.arange(len(images)) if groups is None else groups, counts)
    found = overlap_groups([path for paths in images for path in paths], owners=owners)
    groups = registry.renumber(found[np.cumsum(counts) - 1])
    sizes = np.bincount(groups)
    log.info(f"{sizes[sizes > 1].sum():,} rows share a group, in {(sizes > 1).sum():,} groups")
    return groups


def _saved_fingerprint(path: Path, id_column: str) -> str | None:
    try:
        return registry.fingerprint(*registry.read_registry(path, id_column))
    except OutfoldError:
        return None
