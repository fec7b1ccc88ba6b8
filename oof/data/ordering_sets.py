"""Sets of photos of one place, in files named set<id>_<n>."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from oof.data.images import list_images
from oof.data.names import natural_order
from oof.data.sheet import Sheet
from oof.errors import OutfoldError, some

ID, DAYS = "setId", "day"
SET_NAME = re.compile(r"(?:.*/)?set(.+)_(\d+)")


def gather_sets(files: Mapping[str, Path]) -> dict[str, list[Path]]:
    """Each set's files, in the order of their numbers."""
    numbered: dict[str, dict[int, Path]] = {}
    for name, path in files.items():
        if not (match := SET_NAME.fullmatch(name)):
            raise OutfoldError(f"{path}: not named set<id>_<n>, as in set7_1; rename or move it")
        if (first := numbered.setdefault(match[1], {}).setdefault(int(match[2]), path)) != path:
            raise OutfoldError(f"{path}: {first} has the same set and number; keep one")
    size = max(Counter(map(len, numbered.values())).most_common(1)[0][0], 2)
    for id_, paths in numbered.items():
        if sorted(paths) != list(range(1, size + 1)):
            raise OutfoldError(
                f"{next(iter(paths.values())).parent}: set {id_} has the images "
                f"{some(sorted(paths), 12)}; every set needs those from 1 to {size}"
            )
    return {id_: [numbered[id_][n + 1] for n in range(size)] for id_ in natural_order(numbered)}


def pick_sets(
    sets: Mapping[str, list[Path]], ids: Sequence[str], source: Sequence[Path]
) -> list[list[Path]]:
    if missing := [id_ for id_ in ids if id_ not in sets]:
        raise OutfoldError(
            f"{', '.join(map(str, source))}: no images for {len(missing):,} of {len(ids):,} sets: "
            f"{some(missing)}; check the folder and the id column"
        )
    return [sets[id_] for id_ in ids]


def find_sets(ids: Sequence[str], folders: Sequence[Path]) -> list[list[Path]]:
    return pick_sets(gather_sets(list_images(folders)), ids, folders)


def sets_sheet(folder: Path) -> Sheet | None:
    """The labels, if this looks like a folder of training sets and not a folder per class."""
    files = list_images([folder])
    named = sum(bool(SET_NAME.fullmatch(name)) for name in files)
    if 2 * named <= len(files) or len({path.parent for path in files.values()}) > 1:
        return None
    return days_sheet(folder, gather_sets(files))


def days_sheet(folder: Path, sets: Mapping[str, list[Path]]) -> Sheet:
    """In training an image's number is its day."""
    days = [" ".join(str(day + 1) for day in range(len(paths))) for paths in sets.values()]
    return Sheet.of(folder, pl.DataFrame({ID: list(sets), DAYS: days}))
