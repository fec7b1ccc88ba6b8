"""recipes/planet.toml from start to a checked submission, at a size that a CPU can afford.

    python benchmarks/networks_planet.py FOLDER

It keeps every network, with 64 chips, two folds, one epoch and the least image size. Three networks
whose weights may be out of reach start at random. It shows that the recipe runs, and no score.
"""

import sys
from pathlib import Path

import pandas as pd
from common import data_folder
from networks_quality import on_real_data

from ensemble.cli import main

SIZES = {
    "vgg16": 32,
    "vgg19": 32,
    "resnet101": 32,
    "resnet152": 32,
    "inception_v3": 75,
    "weather": 32,
}
RANDOM = ("vgg19", "resnet101", "resnet152")

if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    changes = ["folds.k=2", 'data.labels="few.csv"', 'data.sample_submission="sample.csv"']
    changes += [f'base.{name}.weights="none"' for name in RANDOM]
    for name, size in SIZES.items():
        changes += [f"base.{name}.{key}" for key in (f"size={size}", "epochs=1", 'tta="none"')]
    options = on_real_data("planet", folder, changes)
    chips = data_folder() / "planet-chips"
    pd.read_csv(chips / "train.csv").head(64).to_csv(folder / "few.csv", index=False)
    pd.read_csv(chips / "sample_submission.csv").head(8).to_csv(folder / "sample.csv", index=False)
    settings = [word for change in options.overrides for word in ("--set", change)]
    sys.argv[1:] = [
        "submit",
        str(options.recipe),
        "-o",
        str(folder / "out.csv"),
        *settings,
        *sys.argv[2:],
    ]
    main()
