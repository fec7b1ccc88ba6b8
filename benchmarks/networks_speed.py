"""Five folds of a timm backbone on the Planet chips: the defaults against the usual script.

    python benchmarks/networks_speed.py [--backbone NAME] [--size 128] [--rate 3e-3]
    python benchmarks/networks_speed.py --feeding

`--rate` is the script's; for ResNet-18, 3e-3 is the best of 3e-4, 1e-3 and 3e-3 on two folds. Each
time is of a whole process, with the weights already downloaded and nothing else kept. outfold's
includes its second level. `--feeding` counts the augmented images of 224 px made in a second.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import tomli_w
from common import OUTFOLD, data_folder, timed, timed_process
from networks_quality import f2_by_row, paired

from ensemble.commands.opening import open_job
from ensemble.pipeline.options import Options
from oof.models.networks import Network
from oof.models.networks.batches import TrainingRows, training_batches
from oof.threads import usable_cores

THRESHOLD = 0.2


def write_recipe(folder, network):
    chips = data_folder().resolve() / "planet-chips"
    files = {"labels": "train.csv", "images": "train-jpg", "test_images": "test-jpg"}
    data = {"task": "multilabel", "metric": "f2"} | {k: str(chips / v) for k, v in files.items()}
    (folder / "recipe.toml").write_text(tomli_w.dumps({"data": data, "base": {"net": network}}))
    return Options(folder / "recipe.toml", folder / "work")


def compare(folder, backbone, size, rate):
    options = write_recipe(folder, {"network": f"timm/{backbone}", "size": size})
    seconds, _ = timed_process([*OUTFOLD, "run", options.recipe, "--workdir", options.workdir])
    job = open_job(options)
    data, ours = job.data, job.candidates()["net"]
    y, loss = data.truth.y, data.truth.target.loss
    files = [folder / "in.npz", folder / "out.npz"]
    paths, test_paths = (list(map(str, side.images)) for side in (data.train, data.test))
    settings = {"name": backbone, "size": size, "rate": rate}
    np.savez(files[0], paths=paths, test_paths=test_paths, y=y, folds=data.shared.folds, **settings)
    script = Path(__file__).with_name("networks_peers.py")
    usual_seconds, _ = timed_process([sys.executable, script, *files])
    usual = np.load(files[1])["oof"]
    f2, usual_f2 = f2_by_row(y, ours > THRESHOLD), f2_by_row(y, usual > THRESHOLD)
    print(
        f"usual script: {usual_seconds:.0f} s; log loss {loss(y, usual).mean():.4f}; "
        f"F2 at {THRESHOLD} {usual_f2.mean():.4f}\n"
        f"outfold: {seconds:.0f} s, {usual_seconds / seconds:.1f} times faster; "
        f"log loss {paired(loss(y, ours), loss(y, usual))}; F2 {paired(f2, usual_f2)}"
    )


def feeding(count=4096):
    pixels = np.random.default_rng(0).integers(0, 256, (256, 224, 224, 3), np.uint8)
    rows = TrainingRows(np.arange(count) % 256, *np.ones((2, count, 1), "f"), np.arange(count))
    strong = {"tilt": 20, "shift": 0.1, "brightness": 0.2, "colour": 0.2, "cutmix": 1}
    for name, keys in {"crops and flips": {}, "with tilt, colour and CutMix": strong}.items():
        settings = Network(network="resnet18", **keys)
        seconds, _ = timed(
            lambda s=settings: sum(1 for _ in training_batches(pixels, rows, s, 0)), 2
        )
        print(f"{name}: {count / seconds:,.0f} images a second on {usable_cores()} cores")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backbone", default="resnet18.a1_in1k")
    parser.add_argument("--size", type=int, default=128)
    parser.add_argument("--rate", type=float, default=3e-3)
    parser.add_argument("--feeding", action="store_true")
    given = parser.parse_args()
    if given.feeding:
        feeding()
    else:
        with tempfile.TemporaryDirectory() as scratch:
            compare(Path(scratch), given.backbone, given.size, given.rate)
