"""Kill runs at random moments, and compare what they end with to an unbroken run.

python benchmarks/kills.py [KILLS] [--network NAME] [--jobs N] [--recipe FILE] [--seed N]

By default the job is simulated: a tiny network, a user's module and two stackers, through `export`
and `submit`. Each run is killed again and again until it gets through. Most of the time goes on
each worker's imports, so it is quickest to share the kills among one-core runs of different seeds.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

RECIPE = """
[data]
task = "binary"
labels = "train.csv"
images = "train"
test_images = "test"
[folds]
k = 3
[base.net]
network = "{network}"
weights = "none"
size = 32
epochs = 4
[base.mine]
module = "mine"
[stack]
learners = ["linear", "mlp"]
choose = "stack"
"""
MODULE = """
import numpy as np
from PIL import Image

def colours(rows):
    return np.array([[*np.mean(Image.open(path), axis=(0, 1)) / 255, 1] for path in rows["path"]])

def fit(rows, y, folder):
    np.save(folder / "weights.npy", np.linalg.lstsq(colours(rows), y.astype(float))[0])

def predict(rows, folder):
    return (colours(rows) @ np.load(folder / "weights.npy")).clip(0, 1)
"""
# These hold a time or a memory address, or a checksum of one. Their predictions are compared.
UNREPEATABLE = ("*.skops", "*.keras", "history.json", "manifest.json", "export.json")
STAGE = "*/" + "[0-9a-f]" * 20


def write_job(folder, network):
    chance, rows = np.random.default_rng(0), ["id,red"]
    for part, count in (("train", 96), ("test", 16)):
        (folder / part).mkdir()
        for number in range(count):
            picture = chance.uniform(0, 150, (32, 32, 3)) + chance.uniform(0, 60, 3)
            picture[..., 0] += 40 * (number % 2)
            Image.fromarray(picture.astype(np.uint8)).save(folder / part / f"{part}{number}.png")
            rows += [f"{part}{number},{number % 2}"] * (part == "train")
    (folder / "train.csv").write_text("\n".join(rows))
    (folder / "mine.py").write_text(MODULE)
    (folder / "recipe.toml").write_text(RECIPE.format(network=network))
    return folder / "recipe.toml"


def stage_bytes(work):
    assert list(work.glob("boards/*/board.json"))
    return _bytes_below(work, f"{STAGE}/**/*")


def _bytes_below(folder, pattern):
    files = (f for f in folder.glob(pattern) if f.is_file() and not any(map(f.match, UNREPEATABLE)))
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


class Run:
    """`export`, then `submit`, with a work folder of their own."""

    def __init__(self, recipe, scratch, options):
        self.folder = Path(tempfile.mkdtemp(dir=scratch))
        self.work, self.log = self.folder / "work", self.folder / "log"
        shared = [recipe, "--workdir", self.work, *options]
        self.commands = [
            ["export", *shared, "-o", self.folder / "model"],
            ["submit", *shared, "-o", self.folder / "submission.csv"],
        ]

    def start(self):
        command = [sys.executable, "-m", "ensemble.cli", *self.commands[0]]
        with self.log.open("w") as log:
            return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log)

    def wait(self, process):
        assert process.wait() == 0, self.log.read_text()
        del self.commands[0]

    def kill(self, chance):
        """Kill the next command after some progress, since most of its time goes on imports.
        Returns who was killed, or None if the command got through."""
        finished, drafts = set(self.work.glob(STAGE)), self._drafts()
        lines, process = chance.randint(1, 6), self.start()
        while process.poll() is None and self._drafts() <= drafts:
            if self.log.read_bytes().count(b"\n") >= lines:
                time.sleep(chance.uniform(0, 0.1))
                break
            time.sleep(0.002)
        if process.poll() is not None or (self._drafts() > drafts and chance.random() < 0.5):
            return self.wait(process)
        workers = psutil.Process(process.pid).children(recursive=True)
        victims = chance.choice(["the run", "the run and its workers"]) if workers else "the run"
        process.kill()
        for worker in workers if victims != "the run" else ():
            with suppress(psutil.NoSuchProcess):
                worker.kill()
        if process.wait() == 0:
            return self.wait(process)
        assert all(folder.exists() for folder in finished), "a finished stage was lost"
        return victims

    def result(self):
        while self.commands:
            self.wait(self.start())
        outputs = _bytes_below(self.folder, "model/**/*") | _bytes_below(self.folder, "*.csv")
        return stage_bytes(self.work) | outputs

    def _drafts(self):
        return set(self.folder.glob(".outfold-draft-*"))


def kill_and_resume(recipe, kills, options=(), seed=0):
    """Returns how many kills hit each kind of victim."""
    chance, done = random.Random(seed), Counter()
    with tempfile.TemporaryDirectory() as scratch:
        expected = Run(recipe, scratch, options).result()
        while done.total() < kills:
            run = Run(recipe, scratch, options)
            while run.commands and done.total() < kills:
                done.update(filter(None, [run.kill(chance)]))
            found = run.result()
            differing = [name for name in expected | found if expected.get(name) != found.get(name)]
            assert not differing, differing
            print(
                f"{done.total()} kills: all {len(found)} files as in the unbroken run", flush=True
            )
    return done


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("kills", type=int, nargs="?", default=200)
    parser.add_argument("--network", default="timm/test_resnet")
    parser.add_argument("--jobs")
    parser.add_argument("--recipe", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = given.recipe or write_job(Path(folder), given.network)
        options = ["--jobs", given.jobs] if given.jobs else []
        print(dict(kill_and_resume(path, given.kills, options, given.seed)))
