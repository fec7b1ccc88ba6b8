"""The presets on real photos, with a third held out. Neither side sees any metadata.

python benchmarks/presets.py fast SET FOLDER      against AutoGluon's results in FOLDER/peer
python benchmarks/presets.py predict SET FOLDER   an export of `fast` against plain PyTorch
python benchmarks/presets.py best SET FOLDER      against `fast`

SET is eurosat, ham10000 or, without AutoGluon, planet-chips. First run autogluon_peer.py with
FOLDER/peer for its OUT. The weights should be downloaded already, on both sides.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from common import OUTFOLD, data_folder, timed_process
from photo_sets import write_competition

PLAIN_PYTORCH = """
import sys, tomllib, pathlib, timm, torch
from PIL import Image
from torchvision.transforms import v2

folder = pathlib.Path(sys.argv[1])
files = sorted(pathlib.Path(sys.argv[2]).iterdir())
models = tomllib.loads((folder / "fast.toml").read_text())["base"].values()
for keys in (keys for keys in models if "network" in keys):
    size = keys["size"] if isinstance(keys["size"], list) else [keys["size"]] * 2
    fixed = {"img_size": size} if "vit" in keys["network"] else {}
    model = timm.create_model(keys["network"][5:], pretrained=True, num_classes=0, **fixed).eval()
    config = model.pretrained_cfg
    steps = [v2.Resize(size), v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]
    read = v2.Compose([*steps, v2.Normalize(config["mean"], config["std"])])
    half = torch.cpu._is_avx512_bf16_supported()
    with torch.inference_mode(), torch.autocast("cpu", enabled=half):
        for start in range(0, len(files), 32):
            pictures = (Image.open(file).convert("RGB") for file in files[start : start + 32])
            model(torch.stack([read(picture) for picture in pictures]))
"""


class Contest:
    def __init__(self, name, home):
        self.name, self.home, self.folder = name, home, home / name
        self.tags = name == "planet-chips"
        self.folder.mkdir(parents=True, exist_ok=True)
        if self.tags:
            parts = {"train-jpg": "train", "test-jpg": "test"}
            for source, target in parts.items():
                shutil.copytree(data_folder() / name / source, self / target, dirs_exist_ok=True)
            shutil.copyfile(data_folder() / name / "train.csv", self / "train.csv")
            shutil.copyfile(data_folder() / name / "test_truth.csv", self / "truth.csv")
        else:
            write_competition(data_folder(), name, self.folder)
        self.truth = pd.read_csv(self / "truth.csv", index_col=0).iloc[:, 0]

    def __truediv__(self, name):
        return self.folder / name

    def run(self, preset):
        """The seconds from `init` to a submission with nothing cached, and what it holds."""
        recipe, output = self / f"{preset}.toml", self / f"{preset}.csv"
        recipe.unlink(missing_ok=True)
        shutil.rmtree(self / f"work-{preset}", ignore_errors=True)
        data = [self / "train.csv", "--images", self / "train"]
        data += ["--metric", "f2" if self.tags else "logloss"]
        planning, _ = timed_process([*OUTFOLD, "init", *data, "--preset", preset, "-o", recipe])
        running, _ = timed_process([*OUTFOLD, "submit", *self.options(preset), "-o", output])
        return planning + running, self.read(output)

    def options(self, preset):
        return [self / f"{preset}.toml", "--workdir", self / f"work-{preset}"]

    def read(self, file):
        return pd.read_csv(file, index_col=0, keep_default_na=False).loc[self.truth.index]

    def errors(self, frame):
        """Each held-out row's error, by name."""
        if self.tags:
            pairs = zip(self.truth.str.split(), frame.iloc[:, 0].str.split(), strict=True)
            sets = [(set(true), set(said)) for true, said in pairs]
            return {
                "1 - F2": np.array([1 - 5 * len(t & s) / (4 * len(t) + len(s)) for t, s in sets])
            }
        p = frame.to_numpy()[np.arange(len(frame)), frame.columns.get_indexer(self.truth)]
        wrong = (frame.idxmax(axis=1) != self.truth).to_numpy(float)
        return {"log loss": -np.log(p.clip(1e-15)), "error rate": wrong}

    def compare(self, **frames):
        (first, ours), (second, theirs) = ((n, self.errors(f)) for n, f in frames.items())
        for measure, mine in ours.items():
            gap = mine - theirs[measure]
            print(
                f"{measure} on {len(gap):,} held-out rows: {first} {mine.mean():.4f}, {second} "
                f"{theirs[measure].mean():.4f}; difference {gap.mean():+.4f} "
                f"± {gap.std(ddof=1) / np.sqrt(len(gap)):.4f}"
            )


def fast(contest):
    seconds, frame = contest.run("fast")
    errors = ", ".join(f"{name} {rows.mean():.4f}" for name, rows in contest.errors(frame).items())
    print(f"fast took {seconds:.1f} s; held-out {errors}")
    peer = contest.home / "peer" / contest.name
    if not peer.with_suffix(".json").exists():
        return print("AutoGluon has not run on this set")
    theirs = json.loads(peer.with_suffix(".json").read_text())["seconds"]
    print(f"fast {seconds:.1f} s, AutoGluon {theirs:.1f} s: {theirs / seconds:.1f} times faster")
    contest.compare(fast=frame, AutoGluon=contest.read(peer.with_suffix(".csv")))


def predict(contest):
    if not (contest / "fast.csv").exists():
        contest.run("fast")
    model, images = contest / "model", contest / "test"
    shutil.rmtree(model, ignore_errors=True)
    timed_process([*OUTFOLD, "export", *contest.options("fast"), "-o", model])
    output = ["-o", contest / "again.csv"]
    ours, _ = timed_process([*OUTFOLD, "predict", model, "--images", images, *output])
    theirs, _ = timed_process([sys.executable, "-c", PLAIN_PYTORCH, contest.folder, images])
    print(f"predict {ours:.1f} s, plain PyTorch {theirs:.1f} s: {ours / theirs:.2f} of its time")


def best(contest):
    if not (contest / "fast.csv").exists():
        contest.run("fast")
    before = sum(os.times()[2:4])
    seconds, frame = contest.run("best")
    cpu = sum(os.times()[2:4]) - before
    print(f"best took {seconds / 60:.1f} minutes, and {cpu / 60:.1f} of CPU time")
    contest.compare(best=frame, fast=contest.read(contest / "fast.csv"))
    for preset in ("fast", "best"):
        subprocess.run([*OUTFOLD, "board", *contest.options(preset)], check=True)


if __name__ == "__main__":
    work, name, home = sys.argv[1:]
    {"fast": fast, "predict": predict, "best": best}[work](Contest(name, Path(home).resolve()))
