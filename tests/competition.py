"""A small simulated competition on disk, and the command run in this process."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w
from click.testing import CliRunner
from scipy.special import expit, softmax

from ensemble.cli import main

COMMAND = [sys.executable, "-m", "ensemble.cli"]


def outfold(*arguments, input=None):
    result = CliRunner().invoke(main, list(map(str, arguments)), input, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def refusal(*arguments):
    """The one line that a failing command ends with."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 1, result.output
    assert result.stderr.splitlines()[-1].startswith("Error: ")
    return result.stderr.splitlines()[-1]


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def flags(tags):
    return tags.str.get_dummies(" ").drop(columns="", errors="ignore").to_numpy()


def simulate(task="multilabel", rows=400, labels=4, tables=2, seed=0):
    """The truth as (rows, labels), and tables that know part of it."""
    random = np.random.default_rng(seed)
    signal = 2 * random.normal(size=(rows, 1 if task == "binary" else labels))
    views = [signal + random.normal(size=signal.shape) for _ in range(tables)]
    if task == "regression":
        return 100 + 10 * (signal + random.normal(size=signal.shape)), [100 + 10 * v for v in views]
    if task == "multiclass":
        y = np.eye(labels, dtype=int)[(signal + random.gumbel(size=signal.shape)).argmax(axis=1)]
        return y, [softmax(view, axis=1) for view in views]
    return (random.random(signal.shape) < expit(signal)).astype(int), [expit(v) for v in views]


@dataclass
class Competition:
    folder: Path
    task: str = "multilabel"
    labels: tuple = ("cloud", "road", "tree", "water")
    rows: int = 300
    test_rows: int = 40
    first_ids: tuple = ()
    per_label: bool = False

    def __post_init__(self):
        n, total = self.rows, self.rows + self.test_rows
        y, tables = simulate(self.task, total, len(self.labels))
        self.folder.mkdir(exist_ok=True)
        self.ids = [*self.first_ids, *(f"row{i}" for i in range(len(self.first_ids), n))]
        self.test_ids = [
            *self.first_ids,
            *(f"new{i}" for i in range(len(self.first_ids), self.test_rows)),
        ]
        self.y, self.folds = y[:n], np.arange(n) % 5
        self.oof = {name: self.frame(self.ids, t[:n]) for name, t in zip("ab", tables, strict=True)}
        self.test = {
            name: self.frame(self.test_ids, t[n:]) for name, t in zip("ab", tables, strict=True)
        }
        truth = self.truth_frame(self.ids, self.y)
        self.write("train.csv", truth)
        self.write("truth.csv", test_truth := self.truth_frame(self.test_ids, y[n:]))
        self.write("sample.csv", test_truth.assign(**dict(test_truth.iloc[0, 1:])))
        data = {
            "task": self.task,
            "labels": "train.csv",
            "id": "id",
            "target": list(truth.columns[1:]),
        }
        self.recipe = {
            "data": data | {"sample_submission": "sample.csv"},
            "base": {name: {"oof": f"oof_{name}.csv", "test": f"test_{name}.csv"} for name in "ab"},
            "stack": {"learners": ["linear"]},
        }
        for name in "ab":
            self.write(f"oof_{name}.csv", self.oof[name])
            self.write(f"test_{name}.csv", self.test[name])

    def frame(self, ids, values):
        return pd.DataFrame({"id": ids, **dict(zip(self.labels, values.T, strict=True))})

    def truth_frame(self, ids, y):
        if self.per_label or self.task in ("binary", "regression"):
            return self.frame(ids, y)
        tags = [" ".join(np.array(self.labels)[row > 0]) for row in y]
        return pd.DataFrame({"id": ids, "tags": tags})

    def write(self, name, frame, index=False):
        frame.to_csv(self.folder / name, index=index)
        return name

    def save(self):
        (self.folder / "recipe.toml").write_text(tomli_w.dumps(self.recipe), encoding="utf-8")
        return self.folder / "recipe.toml"

    def submit(self, *options):
        outfold("submit", self.save(), "-o", self.folder / "out.csv", *options)
        return read(self.folder / "out.csv")

    def probabilities(self, *options):
        return self.submit("--probabilities", *options).iloc[:, 1:].astype(float).to_numpy()

    def board(self, *options):
        entries = json.loads(outfold("board", self.save(), "--json", *options).stdout)
        return {entry["name"]: entry for entry in entries}

    def messages(self, *options):
        return outfold("run", self.save(), *options).stderr

    def stale(self, *options):
        return outfold("run", self.save(), "--dry-run", *options).stdout

    def refusal(self, *options):
        return refusal("submit", self.save(), "-o", self.folder / "out.csv", *options)
