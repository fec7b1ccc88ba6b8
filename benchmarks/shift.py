"""Does a gain on OOF values survive on test values, which are averaged over folds?

python benchmarks/shift.py FOLDER      the `fast` preset on the Planet chips
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from presets import Contest

import outfold


def log_loss_by_row(predictions, tags):
    flags = tags.str.get_dummies(" ").reindex(predictions.index)
    y, p = (
        flags.reindex(columns=predictions.columns, fill_value=0),
        predictions.clip(1e-6, 1 - 1e-6),
    )
    return -(y * np.log(p) + (1 - y) * np.log1p(-p)).mean(axis=1)


if __name__ == "__main__":
    contest = Contest("planet-chips", Path(sys.argv[1]).resolve())
    if not (contest / "fast.csv").exists():
        contest.run("fast")
    result = outfold.run(contest / "fast.toml", workdir=contest / "work-fast", quiet=True)
    truths = {"oof": pd.read_csv(contest / "train.csv", index_col=0)["tags"], "test": contest.truth}
    for side, tags in truths.items():
        mean = log_loss_by_row(getattr(result.choose("mean"), side), tags)
        print(f"{side}: the mean's log loss is {mean.mean():.4f}")
        for name in ("blend", "weighted_mix"):
            gain = mean - log_loss_by_row(getattr(result.choose(name), side), tags)
            print(f"  {name} gains {gain.mean():+.4f} ± {gain.sem():.4f}")
