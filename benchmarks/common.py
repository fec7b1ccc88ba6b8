"""Timing, the real tables and simulated ones, for the second level's benchmarks."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

OUTFOLD = [sys.executable, "-m", "ensemble.cli"]
# A child starts with its parent's peak memory, so the parent has to be a small process.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6)
sys.exit(status)
"""


def data_folder():
    if "OUTFOLD_DATA" not in os.environ:
        sys.exit("set OUTFOLD_DATA to the folder of real data")
    return Path(os.environ["OUTFOLD_DATA"])


def timed(function, repeats=1):
    """The least seconds of some calls, and the last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def timed_process(command):
    """Seconds, and the peak memory of its largest process in GB."""
    result = subprocess.run([sys.executable, "-S", "-c", LAUNCHER, *command], capture_output=True)
    if result.returncode:
        sys.exit(result.stderr.decode())
    return tuple(map(float, result.stdout.split()))


@dataclass
class Tables:
    values: dict
    y: np.ndarray
    ids: pd.Index
    groups: np.ndarray | None = None

    def rows(self, mask):
        return {name: table[mask] for name, table in self.values.items()}


def real_tables(name):
    pattern, truth, predicted = {
        "ranzcr": ("ranzcr-tables/*.csv", slice(0, 11), slice(-11, None)),
        "planet": ("planet-tables/atc_1*.csv", slice(17, None), slice(0, 17)),
        "siim": ("siim-tables/*.csv", slice(0, 4), slice(-4, None)),
    }[name]
    files = sorted(data_folder().glob(pattern))
    frames = {file.stem: pd.read_csv(file, index_col=0).sort_index() for file in files}
    first = next(iter(frames.values()))
    values = {stem: frame.iloc[:, predicted].to_numpy() for stem, frame in frames.items()}
    groups = first["PatientID"].to_numpy() if "PatientID" in first else None
    return Tables(values, (first.iloc[:, truth].to_numpy() > 0).astype(int), first.index, groups)


def simulate(rows, tables, labels, seed=0):
    """Labels as skewed as Planet's that depend on each other, and miscalibrated tables that
    share most of their errors and know nothing of that dependence. Yields y, then each table."""
    random = np.random.default_rng(seed)
    rates = np.geomspace(0.9, 0.003, labels)
    themes = random.normal(size=(rows, 3)) @ random.normal(size=(3, labels))
    drive = (themes + random.normal(size=(rows, labels))).astype(np.float32)
    y = (drive.argsort(axis=0).argsort(axis=0) >= rows * (1 - rates)).astype(np.int8)
    yield y
    seen = 2.6 * (y - 0.5) + random.normal(size=y.shape)
    for _ in range(tables):
        view = seen + random.uniform(0.3, 0.8) * random.normal(size=y.shape)
        logit = 2 * view + np.log(rates / (1 - rates))
        logit = random.uniform(0.8, 1.3) * logit + random.normal(0, 0.3, labels)
        yield (1 / (1 + np.exp(-logit))).astype(np.float32)


def write_competition(folder, train=40_479, test=61_191, tables=6, labels=17):
    """Simulated CSV files and a recipe. Returns the test rows' truth."""
    names = [f"tag{number:03}" for number in range(labels)]
    ids = [f"train_{row}" for row in range(train)] + [f"test_{row}" for row in range(test)]
    made = simulate(train + test, tables, labels)
    y = next(made)
    tags = [" ".join(names[label] for label in np.flatnonzero(row)) for row in y]
    frame = pl.DataFrame({"image_name": ids, "tags": tags})
    frame[:train].write_csv(folder / "train.csv")
    frame[train:].write_csv(folder / "test_truth.csv")
    frame[train:].with_columns(tags=pl.lit(names[0])).write_csv(folder / "sample_submission.csv")
    recipe = (
        '[data]\ntask = "multilabel"\nlabels = "train.csv"\nmetric = "f2"\n'
        'sample_submission = "sample_submission.csv"\n'
    )
    for number, values in enumerate(made):
        frame = pl.DataFrame({"image_name": ids, **dict(zip(names, values.T, strict=True))})
        frame[:train].write_csv(folder / f"oof_{number}.csv")
        frame[train:].write_csv(folder / f"test_{number}.csv")
        recipe += f'[base.m{number}]\noof = "oof_{number}.csv"\ntest = "test_{number}.csv"\n'
    (folder / "recipe.toml").write_text(recipe)
    return y[train:]


def write_classes(folder, classes, rows, lead, tables=3, test=1000):
    """Simulated arrays of probabilities and a recipe. Returns the classes of all rows."""
    random, y = np.random.default_rng(0), np.arange(rows + test) % classes
    names = {"id": [f"row{n}" for n in range(rows + test)], "label": [f"c{n}" for n in y]}
    pl.DataFrame(names)[:rows].write_csv(folder / "train.csv")
    pl.DataFrame(names)[rows:].with_columns(label=pl.lit("c0")).write_csv(folder / "sample.csv")
    recipe = '[data]\ntask = "multiclass"\nlabels = "train.csv"\nsample_submission = "sample.csv"\n'
    shared = random.standard_normal((len(y), classes), np.float32)
    shared[np.arange(len(y)), y] += lead
    for number in range(tables):
        odds = np.exp(shared + random.standard_normal(shared.shape, np.float32))
        odds /= odds.sum(axis=1, keepdims=True)
        np.save(folder / f"oof_{number}.npy", odds[:rows])
        np.save(folder / f"test_{number}.npy", odds[rows:])
        recipe += f'[base.m{number}]\noof = "oof_{number}.npy"\ntest = "test_{number}.npy"\n'
        recipe += 'order = "train"\n'
    (folder / "recipe.toml").write_text(recipe)
    return y
