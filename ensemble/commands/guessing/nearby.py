"""The files that lie beside the labels, found by their usual names."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from oof.data.files import read_sheet
from oof.data.images import walk
from oof.data.sheet import Sheet
from oof.errors import OutfoldError

TRAIN_MARK = re.compile(r"(?<![a-z])train(ing)?(?![a-z])", re.IGNORECASE)
TEST_WORDS = ("test", "Test", "testing", "Testing")
SAMPLE_NAME = re.compile(r"sample.*submission.*\.csv(\.\w+)?", re.IGNORECASE)
IMAGE_FOLDER = re.compile(r"train(ing)?([\W_].*)?|images?|imgs?", re.IGNORECASE)


def sample(labels: Path) -> Path | None:
    found = [path for path in _beside(labels) if SAMPLE_NAME.fullmatch(path.name)]
    found = [path for path in found if path.suffix.lower() == ".csv"] or found
    return found[0] if len(found) == 1 else None


def test_rows(labels: Path) -> Path | None:
    """Beside train.csv lies test.csv, with the test ids and their metadata."""
    twins = (labels.with_name(name) for name in _as_test(labels.name))
    return next(filter(Path.is_file, twins), None)


def read(path: Path | None) -> Sheet | None:
    """Nobody asked for the file, so one that cannot be read is only no evidence."""
    try:
        return read_sheet(path) if path else None
    except OutfoldError:
        return None


def train_images(labels: Path) -> list[Path]:
    found = [p for p in _beside(labels) if IMAGE_FOLDER.fullmatch(p.name) and p.is_dir()]
    found = [path for path in found if "mask" not in path.name.lower()][:1]
    return [path / "images" if (path / "images").is_dir() else path for path in found]


def test_images(train_folders: Sequence[Path]) -> list[Path]:
    """Beside train-jpg lies test-jpg, and beside train/images lies test/images."""
    twins: list[Path] = []
    for folder in train_folders:
        homes = [(folder, ""), (folder.parent, folder.name)]
        named = (home.with_name(n) / below for home, below in homes for n in _as_test(home.name))
        twins += islice((twin for twin in named if twin.is_dir() and any(walk([twin]))), 1)
    return twins


def _beside(labels: Path) -> list[Path]:
    return sorted(labels.parent.glob("*"))


def _as_test(name: str) -> list[str]:
    return [TRAIN_MARK.sub(word, name) for word in TEST_WORDS if TRAIN_MARK.search(name)]
