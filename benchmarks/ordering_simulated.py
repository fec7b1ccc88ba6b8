"""The ordering task on simulated flights, with and without a drift.

    python benchmarks/ordering_simulated.py [--drift 1] [--drift 0] [--sets 60]
    python benchmarks/ordering_simulated.py --chance 20
    python benchmarks/ordering_simulated.py --full-size FOLDER

--chance repeats a smaller job with no drift on that many seeds, since one run is noisy.
--full-size writes a tenth of Draper's 344 sets at 3100 x 2300 to FOLDER, unless they are there,
and times `outfold submit` on recipes/draper.toml from an empty work folder.
"""

import argparse
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import polars as pl
from common import OUTFOLD, timed_process

from ensemble.commands.actions import submit, update
from ensemble.commands.checking import score_file
from ensemble.commands.opening import open_job
from ensemble.pipeline.options import Options
from ensemble.tasks.ordering.demo import Flights, exposed

RECIPE = Path(__file__).parents[1] / "recipes/draper.toml"
SMALL = ["match.keypoints=600", "match.patches=48"]
BRIEF = """
data = {task = "ordering", labels = "train"}
match = {keypoints = 200, patches = 16}
base.patches.settings.n_estimators = 30
"""


def write(folder: Path, flights: Flights, train: int, test: int) -> Path:
    flights.write(folder / "train_sm", range(train), seed=11, shuffled=False)
    truth = flights.write(folder / "test_sm", range(train, train + test), seed=12, shuffled=True)
    truth.write_csv(folder / "truth.csv")
    truth.with_columns(day=pl.lit("1 2 3 4 5")).write_csv(folder / "sample_submission.csv")
    return Path(shutil.copy(RECIPE, folder))


def changes(flights: Flights) -> tuple[float, float]:
    """The mean change in grey levels from four days of drift, and between two exposures."""
    days = list(flights.place(np.random.default_rng(0)))
    still = list(replace(flights, drift=0).place(np.random.default_rng(0)))
    drift = abs((days[-1] - still[-1]) - (days[0] - still[0])).mean()
    random = np.random.default_rng(0)
    exposure = [abs(exposed(days[0], random) - exposed(days[0], random)).mean() for _ in range(50)]
    return drift, np.mean(exposure)


def quality(drift: float, sets: int, folder: Path) -> None:
    flights = Flights(drift=drift)
    print(
        "\nDrift {}: {:.2f} grey levels, against {:.1f} of exposure".format(
            drift, *changes(flights)
        )
    )
    recipe, output = write(folder, flights, sets, sets // 2), folder / "submission.csv"
    for title, more in (("tuned", []), ("without neighbours", ["decide.beta=0"])):
        submit(job := open_job(Options(recipe, overrides=SMALL + more)), output)
        score = score_file(output, folder / "truth.csv", "spearman")
        print(f"{title}: {job.board().summary()}; on {sets // 2} test sets {score:.4f}")
        if not more:
            print(job.board())


def chance(seeds: int) -> None:
    entries = []
    for seed in range(100, 100 + seeds):
        with tempfile.TemporaryDirectory() as scratch:
            Flights(176, 132, 2, drift=0).write(Path(scratch, "train"), range(30), seed, False)
            (recipe := Path(scratch, "recipe.toml")).write_text(BRIEF)
            update(job := open_job(Options(recipe)))
            entries.append(job.board().chosen)
    scores = np.array([entry.score for entry in entries])
    error, covered = scores.std(ddof=1) / seeds**0.5, sum(e.low <= 0 <= e.high for e in entries)
    print(f"Mean {scores.mean():.3f} ± {error:.3f}, from {scores.min():.2f} to {scores.max():.2f}")
    print(f"{covered} of {seeds} intervals hold 0")


class FullSize(Flights):
    def sets(self, random):
        """Drawn at a third of the size, with the finest grain left to the sensor's noise."""
        for photos in Flights(1034, 767, self.sets_per_place).sets(random):
            grain = random.integers(4, size=(2300, 3100, 3), dtype=np.uint8)
            yield [cv2.add(cv2.resize(photo, (3100, 2300)), grain) for photo in photos]


def full_size(folder: Path) -> None:
    if not (folder / RECIPE.name).exists():
        write(folder, FullSize(sets_per_place=4), train=8, test=27)
        print("Wrote the photos; run again to time")
        return
    with tempfile.TemporaryDirectory() as work:
        output = folder / "submission.csv"
        options = ["-o", output, "--workdir", work, "--set", "folds.k=2"]
        seconds, memory = timed_process([*OUTFOLD, "submit", folder / RECIPE.name, *options])
    print(
        f"175 images: {seconds:.0f} s, {memory:.1f} GB; 1,720: {seconds / 175 * 1720 / 60:.0f} min"
    )
    print(f"Spearman on the test sets: {score_file(output, folder / 'truth.csv', 'spearman'):.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--drift", type=float, action="append")
    parser.add_argument("--sets", type=int, default=60)
    parser.add_argument("--full-size", type=Path)
    parser.add_argument("--chance", type=int)
    given = parser.parse_args()
    if given.full_size:
        full_size(given.full_size)
    elif given.chance:
        chance(given.chance)
    else:
        for drift in given.drift or (1, 0):
            with tempfile.TemporaryDirectory() as scratch:
                quality(drift, given.sets, Path(scratch))
