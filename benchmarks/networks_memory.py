"""Does memory stay flat? Linux only.

    python benchmarks/networks_memory.py folds    ten folds of ResNet-18, on 200 EuroSAT tiles
    python benchmarks/networks_memory.py large    one epoch on 10 GB of pixels, under a cap of 3 GB

Each line gives the memory of the process. Pages of files, which the system takes back as it needs
them, do not count.
"""

import re
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import data_folder

from oof.data.images import list_images
from oof.models.networks import Network
from oof.models.planning import plan_models
from oof.models.samples import Problem, Samples
from oof.store import Store, digest_files, walk
from oof.targets.multiclass import Multiclass

SIDE, PIXEL_BYTES, CAP = 512, 10**10, 3 * 10**9


def pooled(shape):
    """A network that costs little beside reading its input."""
    import keras

    layers = [keras.layers.AveragePooling2D(32), keras.layers.Conv2D(16, 3, activation="relu")]
    return keras.Sequential([keras.Input(shape), *layers])


def train(paths, **settings):
    ids, classes = list(map(str, range(len(paths)))), [path.parent.name for path in paths]
    truth = Multiclass().from_classes(ids, classes, "")
    samples = Samples.of(ids, paths, [digest_files([path]) for path in paths])
    problem = Problem(truth, np.arange(len(paths)) % 10, None, samples, Samples.of([]), [])
    with tempfile.TemporaryDirectory() as scratch:
        store = Store(Path(scratch))
        plan = plan_models({"net": Network(**settings)}, problem, store)["net"]
        for stage in walk(plan.fits.values()):
            start = time.perf_counter()
            store.build(stage)
            held = int(re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[0])
            written = sum(file.stat().st_size for file in store.folder(stage).iterdir())
            print(
                f"{stage.name}: {time.perf_counter() - start:.0f} s, "
                f"wrote {written / 1e9:.1f} GB, holds {held / 1e6:.2f} GB",
                flush=True,
            )


def folds(tiles):
    train(tiles[::10], network="resnet18", size=64, epochs=2)


def large(tiles):
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    count = PIXEL_BYTES // (3 * SIDE**2)
    own = {"network": "networks_memory:pooled", "weights": "none", "augment": "none"}
    train(list(np.resize(tiles, count)), **own, size=SIDE, epochs=1, folds=0, precision="float32")


if __name__ == "__main__":
    {"folds": folds, "large": large}[sys.argv[1]](
        list(list_images([data_folder() / "eurosat"]).values())
    )
