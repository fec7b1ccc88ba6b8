"""Segmentation at the scale of TGS Salt.

python benchmarks/segmentation.py search    the search against scoring every image again
python benchmarks/segmentation.py memory    five imported models and 18,000 test images
python benchmarks/segmentation.py salt [RECIPE [OPTION...]]    a recipe on $OUTFOLD_DATA/salt

The first two use simulated probabilities. RECIPE is salt-small by default, and the options are
those of `outfold submit`. Its work is kept in outfold-work/RECIPE.
"""

import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from common import OUTFOLD, data_folder, timed_process
from PIL import Image
from scipy.ndimage import zoom
from scipy.special import expit

from ensemble.tasks.segmentation.decisions import (
    THRESHOLDS,
    area_grid,
    grid_scores,
    profile,
    search,
)
from oof.data.run_length import encode
from oof.metrics.masks import MASK_METRICS

SIDE, COARSE = 101, 6
METRIC = MASK_METRICS["salt_iou"]
SPREAD = zoom(np.eye(COARSE), (SIDE / COARSE, 1), mode="nearest")


def simulate(count, models, seed):
    """Yields a true mask, about two in five of them empty, and each model's levels."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        fields = SPREAD @ rng.normal(size=(1 + models, COARSE, COARSE)) @ SPREAD.T
        height = fields[0] + rng.normal(-1.7, 2)
        yield height > 0, np.rint(255 * expit(5 * height + 1.5 * fields[1:])).astype(np.uint8)


def cpu_timed(function):
    start = time.process_time()
    result = function()
    return time.process_time() - start, result


def time_search(count=1000):
    pairs = [(true, levels[0]) for true, levels in simulate(count, 1, seed=0)]
    y = np.array([true.sum() for true, _ in pairs])

    def profiles():
        return np.stack([profile(levels, true) for true, levels in pairs])

    def rescore(area, threshold):
        counts, level = [], int(255 * round(100 * threshold) // 100)
        for true, levels in pairs:
            on = levels > level
            size = np.count_nonzero(on)
            counts.append((size, np.count_nonzero(on & true)) if size >= area else (0, 0))
        return METRIC(y, np.array(counts))

    areas = area_grid(profiles())
    grid = list(product(areas, THRESHOLDS))
    slow, scores = cpu_timed(lambda: np.array([rescore(*point) for point in grid]))
    fast, found = cpu_timed(lambda: search(METRIC, y, profiles(), THRESHOLDS, areas))
    gap = np.abs(grid_scores(METRIC, y, profiles(), THRESHOLDS, areas).ravel() - scores).max()
    print(f"{count} images, {len(THRESHOLDS)} thresholds x {len(areas)} areas")
    print(f"scoring again  {slow:8.3f} CPU s  best {scores.max():.6f}")
    print(f"search         {fast:8.3f} CPU s  best {rescore(found.area, found.threshold):.6f}")
    print(f"{slow / fast:.0f} times faster; the largest difference on the grid is {gap:.0e}")


def measure_memory(train=4000, test=18_000, models=5):
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        for seed, (part, count) in enumerate((("oof", train), ("test", test))):
            folders, codes = [home / f"m{model}" / part for model in range(models)], {}
            for folder in folders:
                folder.mkdir(parents=True)
            for row, (true, masks) in enumerate(simulate(count, models, seed)):
                codes[f"{part}{row}"] = encode(true) or None
                for folder, levels in zip(folders, masks, strict=True):
                    Image.fromarray(levels).save(folder / f"{part}{row}.png", compress_level=0)
            pl.DataFrame({"id": list(codes), "rle_mask": list(codes.values())}).write_csv(
                home / f"{part}.csv"
            )
        recipe = '[data]\ntask = "segmentation"\nlabels = "oof.csv"\nmetric = "salt_iou"\n'
        for model in range(models):
            recipe += f'[base.m{model}]\noof = "m{model}/oof"\ntest = "m{model}/test"\n'
        (home / "recipe.toml").write_text(recipe)
        print(f"{train:,} training and {test:,} test images, {models} models")
        submit = ["submit", home / "recipe.toml", "-o", home / "out.csv", "--from", "stack"]
        for title, command in (("submit", submit), ("run again", ["run", home / "recipe.toml"])):
            seconds, peak = timed_process([*OUTFOLD, *command])
            print(f"{title:10} {seconds:6.1f} s  {peak:.2f} GB")


def run_salt(name="salt-small", *options):
    home, data = Path("outfold-work", name), data_folder().resolve() / "salt"
    home.mkdir(parents=True, exist_ok=True)
    recipe = Path(shutil.copy(Path(__file__).parents[1] / "recipes" / f"{name}.toml", home))
    stated = tomllib.loads(recipe.read_text())["data"]
    keys = ("labels", "images", "test_images", "metadata", "sample_submission")
    paths = [f"--set=data.{key}='{data / stated[key]}'" for key in keys]
    submit = [*OUTFOLD, "submit", recipe, "-o", home / "submission.csv", *paths, *options]
    sys.exit(subprocess.call(submit))


if __name__ == "__main__":
    {"search": time_search, "memory": measure_memory, "salt": run_salt}[sys.argv[1]](*sys.argv[2:])
