"""ResNet-18 at 128 px on five folds of the Planet chips: outfold against the usual script.

    python benchmarks/networks_speed.py [--timm PYTHON] [--only ROW]...

PYTHON is an interpreter that has timm. Each time is of a whole process, from start to exit, with
the weights already downloaded and nothing else kept. outfold's includes its second level.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import tomli_w
from common import OUTFOLD, data_folder, timed_process
from networks_quality import f2_by_row, paired

from ensemble.commands.opening import open_job
from ensemble.pipeline.options import Options

FROM_ABOVE = {"augment": "d4", "learning_rate": 1e-3}
OURS = {
    "frozen": FROM_ABOVE | {"epochs": 0},
    "1 epoch": FROM_ABOVE | {"epochs": 1, "tta": "flips"},
    "2 epochs": FROM_ABOVE | {"epochs": 2, "tta": "flips"},
    "3 epochs": FROM_ABOVE | {"epochs": 3},
    "defaults": {},
}
CUT = 0.2


def write_recipe(folder, keys):
    chips = data_folder().resolve() / "planet-chips"
    files = {"labels": "train.csv", "images": "train-jpg", "test_images": "test-jpg"}
    data = {"task": "multilabel", "metric": "f2"} | {k: str(chips / v) for k, v in files.items()}
    network = {"network": "resnet18", "size": 128} | keys
    (folder / "recipe.toml").write_text(tomli_w.dumps({"data": data, "base": {"net": network}}))
    return Options(folder / "recipe.toml", Path(tempfile.mkdtemp(dir=folder)))


def run_ours(options):
    seconds, _ = timed_process([*OUTFOLD, "run", options.recipe, "--workdir", options.workdir])
    return seconds, open_job(options).candidates()["net"]


def run_peer(python, library, problem, folder):
    job, out = folder / "job.npz", folder / "out.npz"
    paths, test_paths = (list(map(str, side.paths)) for side in (problem.train, problem.test))
    np.savez(job, paths=paths, test_paths=test_paths, y=problem.truth.y, folds=problem.folds)
    script = Path(__file__).with_name("networks_peers.py")
    seconds, _ = timed_process([python, script, library, job, out])
    return seconds, np.load(out)["oof"]


def main(folder, timm, rows):
    problem = write_recipe(folder, {}).open().problem
    y, loss = problem.truth.y, problem.truth.target.loss
    usual_seconds, usual = run_peer(sys.executable, "keras", problem, folder)

    def report(name, seconds, oof):
        f2 = paired(f2_by_row(y, oof > CUT), f2_by_row(y, usual > CUT))
        print(
            f"{name}: {seconds:.0f} s, {usual_seconds / seconds:.1f} times; "
            f"F2 at {CUT} {f2}; log loss {paired(loss(y, oof), loss(y, usual))}",
            flush=True,
        )

    report("usual script, Keras float32", usual_seconds, usual)
    for name in rows:
        report(f"outfold, {name}", *run_ours(write_recipe(folder, OURS[name])))
    if timm:
        report("usual script, timm bfloat16", *run_peer(timm, "timm", problem, folder))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--timm")
    parser.add_argument("--only", action="append", choices=OURS, metavar="ROW")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), given.timm, given.only or OURS)
