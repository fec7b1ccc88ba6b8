"""A segmentation model made elsewhere, as folders of probability masks named by id."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from oof.arrays import Array
from oof.data.images import EXTENSIONS, walk
from oof.data.masks import read_probabilities, require_size
from oof.data.names import IMAGE_EXTENSION, locate, pick
from oof.errors import OutfoldError, some
from oof.settings import RecipePath, Settings
from oof.tables.masks import to_levels


class ImportedMasks(Settings):
    oof: RecipePath
    test: RecipePath | None = None
    folds: RecipePath | None = None
    stack: bool = False
    partial: bool = False


def list_masks(folder: Path) -> dict[str, str]:
    """Each file by id, from any depth, so that a subfolder per fold is fine."""
    found: dict[str, str] = {}
    for _, file in walk([folder], {"npy", *EXTENSIONS}):
        id_ = IMAGE_EXTENSION.sub("", file.rpartition("/")[2].rpartition(".")[0])
        if found.setdefault(id_, file) != file:
            raise OutfoldError(f"{folder / file}: {found[id_]} has the same id; keep one of them")
    if not found:
        raise OutfoldError(f"{folder}: no masks here; name a folder of image or .npy files")
    return dict(sorted(found.items()))


def find_masks(ids: Sequence[str], folder: Path, listed: dict[str, str]) -> list[Path]:
    at, files = locate(ids, list(listed)), list(listed.values())
    if (at < 0).any():
        raise OutfoldError(f"{folder}: no mask for {some(pick(ids, at < 0))}; predict every id")
    return [folder / files[row] for row in at]


def read_levels(paths: Sequence[Path], sizes: Array) -> Iterator[Array]:
    brightest = 0
    for path, size in zip(paths, sizes, strict=True):
        levels = to_levels(read_probabilities(path))
        require_size(path, levels, size)
        brightest = max(brightest, levels.max())
        yield levels
    # A few new images may all be empty, but not dozens.
    if brightest <= 1 and len(paths) >= 30:
        raise OutfoldError(
            f"{paths[0].parent}: no probability is above 1/255; save integers on their full "
            "range, with 255 or 65535 for 1"
        )
