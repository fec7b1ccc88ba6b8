"""Every command and the Python API, at a tenth of the usual size, that size, and ten times it.

    python benchmarks/commands.py [tables] [images] [masks] [ordering] [python] [--scale 0.1]...

All data is simulated. Each cell is one run. A command's time is of its whole process.
"""

import argparse
import tempfile
from collections import defaultdict
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from common import OUTFOLD, simulate, timed, timed_process, write_competition
from PIL import Image

import outfold
from ensemble.tasks.ordering.demo import Flights
from ensemble.tasks.segmentation import demo as shapes
from oof.data import run_length

SAMPLE = "sample_submission.csv"


def tables(scale):
    """Planet: 40,479 training rows, 61,191 test rows, 6 tables and 17 labels."""
    write_competition(Path(), round(40_479 * scale), round(61_191 * scale))
    given = [f"--table=m{n}=test_{n}.csv" for n in range(6)]
    yield "init", "train.csv --oof oof_?.csv --test test_?.csv -o new.toml"
    yield from _rest("train.csv", "f2", "decide.rule=global,0.2", " ".join(given))
    yield "tables", "recipe.toml -o level2"


def images(scale):
    """4,000 training and 4,000 test pictures of 32 px; a tiny network, for one epoch."""
    rows, random = round(4000 * scale), np.random.default_rng(0)
    for part, labels in (("train", "train.csv"), ("test", "test_truth.csv")):
        Path(part).mkdir()
        ids, classes = [f"{part}{n}" for n in range(rows)], random.integers(3, size=rows)
        for id_, band in zip(ids, classes, strict=True):
            picture = random.integers(200, size=(32, 32, 3)) + 10 * (np.arange(3) == band)
            Image.fromarray(picture.astype(np.uint8)).save(f"{part}/{id_}.jpg")
        truth = pl.DataFrame({"id": ids, "label": np.array(["red", "green", "blue"])[classes]})
        truth.write_csv(labels)
    truth.with_columns(label=pl.lit("red")).write_csv(SAMPLE)
    yield "init", "train.csv --images train --test-images test"
    _replace_models('[base.net]\nnetwork = "tiny_vgg"\nsize = 16\nepochs = 1')
    yield from _rest("train.csv", "accuracy", "stack.choose=mean,blend", "--images test")


def masks(scale):
    """4,000 training and 4,000 test pictures of 28 x 36, and the masks of two outside models."""
    shapes.write_data(Path(), round(4000 * scale), round(4000 * scale))
    random = np.random.default_rng(0)
    for part, labels in (("oof", "train.csv"), ("test", "test_truth.csv")):
        for name in "ab":
            Path(name, part).mkdir(parents=True)
            for id_, code in pl.read_csv(labels).fill_null("").iter_rows():
                levels = random.normal(70 + 115 * run_length.decode(code, shapes.SIZE), 30)
                Image.fromarray(levels.clip(0, 255).astype(np.uint8)).save(
                    f"{name}/{part}/{id_}.png"
                )
    yield "init", "train.csv --images train --test-images test"
    _replace_models("\n".join(f'[base.{n}]\noof = "{n}/oof"\ntest = "{n}/test"' for n in "ab"))
    given = "--table a=a/test --table b=b/test"
    yield from _rest("train.csv", "dice", "decide.rule=half,joint", given)


def ordering(scale):
    """70 training sets, as in Draper, and 30 test sets, of five photos of 176 x 132."""
    flights, train, test = Flights(176, 132, 1, drift=4), round(70 * scale), round(30 * scale)
    flights.write(Path("train"), range(train), seed=0, shuffled=False)
    truth = flights.write(Path("test"), range(train, train + test), seed=1, shuffled=True)
    truth.write_csv("test_truth.csv")
    truth.with_columns(day=pl.lit("1 2 3 4 5")).write_csv(SAMPLE)
    yield "init", f"train --test-images test --sample {SAMPLE}"
    _replace_models("[match]\nkeypoints = 250\npatches = 16\n[base.patches]")
    yield from _rest("train", "spearman", "decide.beta=0,1", "--images test")


def _replace_models(models):
    recipe = Path("recipe.toml")
    recipe.write_text(recipe.read_text().partition("[base.")[0] + models)


def _rest(labels, metric, grid, new_data):
    yield "folds", f"{labels} -o folds.csv"
    yield "submit", "recipe.toml -o out.csv"
    yield "run", "recipe.toml"
    yield "board", "recipe.toml"
    yield "report", "recipe.toml"
    yield "sweep", f"recipe.toml --grid {grid}"
    yield "export", "recipe.toml -o model"
    yield "predict", f"model {new_data} -o new.csv"
    yield "check", f"out.csv --sample {SAMPLE} --labels {labels}"
    yield "score", f"out.csv --truth test_truth.csv --metric {metric}"
    yield "ledger", "recipe.toml"
    yield "clean", "recipe.toml --yes"
    yield "--help", ""


def time_commands(kind, scale):
    for command, arguments in kind(scale):
        yield (
            command,
            "{:.1f} s, {:.1f} GB".format(*timed_process([*OUTFOLD, command, *arguments.split()])),
        )


def time_python(scale):
    """On Planet's size, with the libraries already imported."""
    y, *made = simulate(round(40_479 * scale), 6, 17)
    names = [f"m{table}_{label}" for table in range(6) for label in range(17)]
    frame, stack = pd.DataFrame(np.hstack(made), columns=names), outfold.Stacker(metric="f2")
    outfold.Stacker().fit({"warm": made[0][:200]}, y[:200])
    yield from _timed_calls(
        {
            "assign_folds": lambda: outfold.assign_folds(y),
            "Stacker.fit": lambda: stack.fit(frame, y),
            "predict_proba": lambda: stack.predict_proba(frame),
            "score": lambda: stack.score(frame, y),
            "save": lambda: stack.save("stack"),
            "load": lambda: outfold.load("stack"),
            "search_thresholds": lambda: outfold.search_thresholds(y, stack.oof_),
        }
    )
    # Learners are timed above and by `submit`. Without them, what is left is the call's own cost.
    write_competition(Path(), round(40_479 * scale), round(61_191 * scale))
    run = partial(outfold.run, "recipe.toml", set={"stack.learners": []}, quiet=True)
    yield from _timed_calls({"run, no learners": run, "run again": run})
    result = run()
    yield from _timed_calls(
        {
            "board, weights": lambda: (result.board, result.weights),
            "oof, test": lambda: (result.oof, result.test),
            "submit": lambda: result.submit("out.csv"),
            "report": result.report,
            "export": lambda: result.export("model"),
        }
    )


def _timed_calls(calls):
    for name, call in calls.items():
        yield name, f"{timed(call)[0]:.2f} s"


def main(parts, scales, keep):
    kinds = {kind.__name__: kind for kind in (tables, images, masks, ordering)}
    for part in parts or [*kinds, "python"]:
        cells = defaultdict(list)
        for scale in scales:
            with tempfile.TemporaryDirectory() as scratch:
                folder = keep / f"{part}-{scale:g}" if keep else Path(scratch)
                folder.mkdir(parents=True, exist_ok=True)
                with chdir(folder):
                    kind = kinds.get(part)
                    for name, cell in time_commands(kind, scale) if kind else time_python(scale):
                        cells[name].append(cell)
        for name, row in [(part.upper(), [f"{scale:g} times" for scale in scales]), *cells.items()]:
            print(f"{name:18}" + "".join(f"{cell:>18}" for cell in row), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--scale", type=float, action="append")
    parser.add_argument("--keep", type=Path, help="a folder to leave the files in, to profile")
    given = parser.parse_args()
    main(given.parts, given.scale or (0.1, 1, 10), given.keep)
