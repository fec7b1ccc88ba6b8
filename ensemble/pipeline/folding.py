"""A fold registry from a labels file alone, and a view of its balance."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ensemble.submissions.files import read_any_truth
from oof.arrays import Array
from oof.data.images import find_images
from oof.data.labels import Labels
from oof.data.metadata import Metadata
from oof.data.names import locate
from oof.errors import OutfoldError
from oof.folds import registry
from oof.folds.splitters import joined_groups, split
from oof.targets import Truth

SHOWN_FOLDS, SHOWN_LABELS = 7, 40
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
    listed = read_any_truth(labels, task)[1]
    truth, metadata = listed.by_id(), Metadata([labels.sheet], labels.id)
    groups = metadata.groups(group, truth.ids) if group else None
    if group_overlaps:
        groups = joined_groups(
            _overlaps(truth.ids, images or [path if path.is_dir() else path.parent]), groups
        )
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


def balance_table(truth: Truth, folds: Array) -> str:
    """Rows per fold, and each label's count or mean."""
    shown = range(min(folds.max() + 1, SHOWN_FOLDS))
    summary = np.sum if truth.target.probabilistic else np.mean
    figures = np.array([summary(truth.y[folds == fold], axis=0) for fold in shown]).T
    rows: list[tuple[str, Any]] = [("fold", shown), ("rows", np.bincount(folds)[: len(shown)])]
    rows += list(zip(truth.labels, figures, strict=True))[:SHOWN_LABELS]
    lines = [f"{name[:23]:23}" + "".join(f" {x:7.6g}" for x in values) for name, values in rows]
    if len(truth.labels) > SHOWN_LABELS or folds.max() >= SHOWN_FOLDS:
        lines.append(f"(of {len(truth.labels):,} labels and {folds.max() + 1} folds)")
    return "\n".join(lines)


def _overlaps(ids: Sequence[str], folders: Sequence[Path]) -> Array:
    from oof.matching import overlap_groups

    groups = overlap_groups(find_images(ids, folders))
    sizes = np.bincount(groups)
    log.info(f"{sizes[sizes > 1].sum():,} images overlap others, in {(sizes > 1).sum():,} groups")
    return groups


def _saved_fingerprint(path: Path, id_column: str) -> str | None:
    try:
        return registry.fingerprint(*registry.read_registry(path, id_column))
    except OutfoldError:
        return None
