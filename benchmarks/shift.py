"""Does a gain on OOF values survive on test values, which are averaged over folds?

python benchmarks/shift.py [WORKDIR]      after `outfold run recipes/planet-small.toml`
"""

import sys
from pathlib import Path

import numpy as np
from common import data_folder

from ensemble.commands.actions import update
from ensemble.commands.opening import open_job
from ensemble.pipeline.options import Options
from oof.data.names import locate
from oof.targets.labels import Labels

recipe = Path(__file__).parent.parent / "recipes/planet-small.toml"
job = open_job(Options(recipe, Path(sys.argv[1]) if sys.argv[1:] else None))
update(job)
target = job.data.truth.target
labels = Labels.open(data_folder() / "planet-chips/test_truth.csv", None, ())
truth = labels.truth(target, names=job.data.truth.labels)
sides = {
    "out of fold": (job.data.truth.y, job.candidates()),
    "test": (
        truth.y[locate(job.test_rows, truth.ids)],
        np.load(job.store.folder(job.stages[-2]) / "test.npz"),
    ),
}
for side, (y, predictions) in sides.items():
    mean = target.loss(y, predictions["mean"])
    print(f"{side}: the mean's log loss is {mean.mean():.4f}")
    for name in ("blend", "stack"):
        gain = mean - target.loss(y, predictions[name])
        print(f"  {name} gains {gain.mean():+.4f} ± {gain.std() / np.sqrt(len(gain)):.4f}")
