"""What a look at the training images tells: their size, and the column that names them."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from ensemble.commands.guessing.labels import Guess
from oof.data.images import walk
from oof.data.names import IMAGE_EXTENSION, plain_path
from oof.errors import OutfoldError

MEASURED = 32
PRETRAINED_SIZE = (224, 224)


def image_files(folders: Sequence[Path]) -> list[Path]:
    return [folder / name for folder, name in sorted(walk(folders))]


def usual_size(files: Sequence[Path]) -> tuple[int, int]:
    """The median height and width of some of them. A run reports missing and damaged images."""
    from oof.data.images_decode import read_size

    sizes = []
    for file in files[:: max(len(files) // MEASURED, 1)]:
        with suppress(OutfoldError):
            sizes.append(read_size(file))
    height, width = np.median(sizes or [PRETRAINED_SIZE], axis=0)
    return int(height), int(width)


def image_column(guess: Guess, files: Sequence[Path]) -> str | None:
    """The column that names these files, where the ids do not. An id may repeat only with one."""
    names, head = {_bare_name(file.name) for file in files}, guess.sheet.head()

    def names_images(column: str) -> bool:
        cells = head.text(column)
        found = sum(_bare_name(cell) in names for cell in cells)
        return len(set(cells)) == len(cells) and found >= 0.9 * len(cells)

    if len(guess.labels.sheet) < len(guess.sheet) or not names_images(guess.labels.id):
        if column := next(filter(names_images, guess.other_columns), None):
            return column
        guess.sheet.ids(guess.labels.id)  # which reports an id that repeats
    return None


def _bare_name(path: str) -> str:
    return IMAGE_EXTENSION.sub("", plain_path(path).rpartition("/")[2])
