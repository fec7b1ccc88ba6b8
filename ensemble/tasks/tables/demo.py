"""Simulated multi-label pictures, composed from the handwritten digits that scikit-learn ships."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

from oof.arrays import Array

TAGS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
FOLDS = 4
PICTURES = 750  # in each fold, and in the test set
SIDE = 24


def write_data(folder: Path) -> None:
    """Write `train/`, `test/`, and the labels, folds, sample submission and test truth as CSV."""
    rng = np.random.default_rng(0)
    digits = load_digits()
    # No handwritten digit serves two parts, or a network could score by remembering it.
    parts = np.array_split(rng.permutation(len(digits.target)), FOLDS + 1)
    rows: dict[str, list[tuple[str, str]]] = {"train": [], "test": []}
    for part, sources in enumerate(parts):
        side = "train" if part < FOLDS else "test"
        (folder / side).mkdir(parents=True, exist_ok=True)
        for _ in range(PICTURES):
            chosen = rng.choice(sources, rng.integers(1, 4), replace=False)
            name = f"{side}_{len(rows[side]):04}"
            compose(digits.images[chosen] / 16, rng).save(folder / side / f"{name}.png")
            rows[side].append((name, " ".join(TAGS[n] for n in np.unique(digits.target[chosen]))))

    folds = [(name, n // PICTURES) for n, (name, _) in enumerate(rows["train"])]
    _write_csv(folder / "train.csv", "tags", rows["train"])
    _write_csv(folder / "folds.csv", "fold", folds)
    _write_csv(folder / "test_truth.csv", "tags", rows["test"])
    _write_csv(
        folder / "sample_submission.csv", "tags", [(name, TAGS[0]) for name, _ in rows["test"]]
    )


def compose(glyphs: Array, rng: np.random.Generator) -> Image.Image:
    """Up to four 8 x 8 digits, each in its own colour and quarter, on a noisy ground."""
    picture = rng.uniform(0, 0.2, 3) + rng.normal(0, 0.04, (SIDE, SIDE, 3))
    half = SIDE // 2
    for glyph, quarter in zip(glyphs, rng.permutation(4), strict=False):
        top, left = half * np.array(divmod(quarter, 2)) + rng.integers(0, half - 7, 2)
        picture[top : top + 8, left : left + 8] += glyph[..., None] * rng.uniform(0.5, 0.9, 3)
    return Image.fromarray((picture.clip(0, 1) * 255).astype(np.uint8))


def _write_csv(path: Path, column: str, rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("image_name", column), *rows])
