"""The second level's speed as ratios to peers in the same run. The tables are simulated.

python benchmarks/speed.py [folds] [reading] [submit] [classes] [wide] [idle] [scaling]
"""

import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from common import OUTFOLD, data_folder, timed, timed_process, write_classes, write_competition
from iterstrat.ml_stratifiers import MultilabelStratifiedKFold
from peers import f2, forum_search, textbook_stack
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

import ensemble
import oof
from ensemble.commands.opening import open_job
from ensemble.pipeline.options import Options
from oof.models.imported.reader import TableReader


def compare(title, ours, peer):
    print(f"{title}: {ours:.3g} s; peer {peer:.3g} s; {peer / ours:.1f} times faster", flush=True)


def tag_matrix(path, columns=None):
    flags = pd.read_csv(path).tags.fillna("").str.get_dummies(" ").drop(columns="", errors="ignore")
    return flags if columns is None else flags.reindex(columns=columns, fill_value=0)


def stratify(y):
    folds, splitter = (
        np.empty(len(y), int),
        MultilabelStratifiedKFold(5, shuffle=True, random_state=0),
    )
    for fold, (_, held) in enumerate(splitter.split(y, y)):
        folds[held] = fold
    return folds


def folds(folder):
    y = tag_matrix(data_folder() / "planet-labels/train_v2.csv").to_numpy()
    results = {
        "peer": timed(lambda: stratify(y), 5),
        "outfold": timed(lambda: oof.assign_folds(y), 5),
    }
    for name, (seconds, assigned) in results.items():
        counts = [y[assigned == fold].sum(axis=0) for fold in range(5)]
        sizes, labels = np.ptp(np.bincount(assigned)), np.ptp(counts, axis=0).max()
        print(f"folds, {name}: {seconds:.4f} s; sizes within {sizes}, labels within {labels}")
    compare("assign_folds", results["outfold"][0], results["peer"][0])


def reading(folder):
    write_competition(folder, test=1, tables=12)
    files, job = sorted(folder.glob("oof_*.csv")), open_job(Options(folder / "recipe.toml"))
    readers = [
        TableReader(table.model_copy(update={"test": ()}), job.data.truth, "image_name", None)
        for table in job.recipe.imported.values()
    ]

    def read():
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(TableReader.read, readers))

    def parse():
        schema = dict.fromkeys(["image_name", *job.data.truth.labels], pl.Float32) | {
            "image_name": pl.String
        }
        return pl.collect_all([pl.scan_csv(file, schema=schema) for file in files])

    for digits in (8, 17):
        ours, peer = timed(read, 7)[0], timed(lambda: [pd.read_csv(file) for file in files], 7)[0]
        compare(f"12 tables with {digits} digits, read and checked", ours, peer)
        compare("  Polars alone, with no checks", timed(parse, 7)[0], peer)
        for file in files:
            pl.read_csv(file).with_columns(
                pl.col(pl.Float64).cast(pl.Float32).cast(pl.Float64)
            ).write_csv(file)


def cold_submit(folder):
    shutil.rmtree(folder / "outfold-work", ignore_errors=True)
    (folder / "recipe.folds.csv").unlink(missing_ok=True)
    return timed_process([*OUTFOLD, "submit", folder / "recipe.toml", "-o", folder / "ours.csv"])


def submit(folder):
    truth = write_competition(folder)
    seconds, memory = sorted(cold_submit(folder) for _ in range(3))[1]

    def stack():
        labels = tag_matrix(folder / "train.csv")
        x, test = (
            np.hstack([pd.read_csv(file, index_col=0) for file in sorted(folder.glob(pattern))])
            for pattern in ("oof_?.csv", "test_?.csv")
        )
        y = labels.to_numpy()
        return labels, x, test, *textbook_stack(x, y, stratify(y), test)

    stacking, (labels, x, test, held_out, predicted) = timed(stack)
    y = labels.to_numpy()
    searching, cuts = timed(lambda: forum_search(y, held_out))
    ours, our_cuts = timed(lambda: ensemble.search_thresholds(y, held_out), 5)
    compare("search_thresholds", ours, searching)
    print(f"  tuned F2: {f2(y, held_out > our_cuts):.5f}; peer {f2(y, held_out > cuts):.5f}")

    mean_oof, mean = (values.reshape(len(values), 6, -1).mean(axis=1) for values in (x, test))
    compare(f"submit, in {memory:.2f} GB", seconds, stacking + searching)
    print(
        f"  test F2: {f2(truth, tag_matrix(folder / 'ours.csv', labels.columns)):.4f}; "
        f"peer {f2(truth, predicted > cuts):.4f}; "
        f"mean with searched cuts {f2(truth, mean > ensemble.search_thresholds(y, mean_oof)):.4f}"
    )


def classes(folder):
    y = write_classes(folder, classes=400, rows=5000, lead=4)[:5000]
    seconds = sorted(cold_submit(folder)[0] for _ in range(3))[1]
    logs = np.log(np.hstack([np.load(file) for file in sorted(folder.glob("oof_?.npy"))]))
    peer, predicted = timed(lambda: cross_val_predict(LogisticRegression(), logs, y))
    compare("submit, 400 classes", seconds, peer)
    ours = open_job(Options(folder / "recipe.toml")).board().chosen.score
    print(f"  held-out accuracy: {ours:.4f}; peer {np.mean(predicted == y):.4f}")


def wide(folder):
    for count, rows in ((1000, 5000), (3000, 15_000)):
        with tempfile.TemporaryDirectory(dir=folder) as each:
            write_classes(Path(each), count, rows, lead=5)
            (seconds, memory), cells = cold_submit(Path(each)), 3 * count * rows
        print(
            f"{count:,} classes x {rows:,} rows x 3 tables: {seconds:.1f} s, {memory:.2f} GB; "
            f"{1e9 * seconds / cells:.0f} ns and {1e9 * memory / cells:.0f} bytes a cell",
            flush=True,
        )


def idle(folder):
    write_competition(folder, train=404_790, test=611_910)
    command = [*OUTFOLD, "run", folder / "recipe.toml"]
    print("ten times the rows: {:.1f} s, {:.2f} GB".format(*timed_process(command)), flush=True)
    seconds = min(timed_process(command)[0] for _ in range(4))
    parse = timed(lambda: [len(pd.read_csv(file)) for file in folder.glob("*_?.csv")])[0]
    compare("  again, with nothing to do; the peer only parses the tables", seconds, parse)


def scaling(folder):
    sizes = {
        "100 tables (17 times)": {"tables": 100},
        "300 labels (18 times)": {"labels": 300},
    }
    for title, size in sizes.items():
        with tempfile.TemporaryDirectory(dir=folder) as each:
            write_competition(Path(each), **size)
            print("{}: {:.1f} s, {:.2f} GB".format(title, *cold_submit(Path(each))), flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (folds, reading, submit, classes, wide, idle, scaling)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
