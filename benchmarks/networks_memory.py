"""One process's memory after each of ten folds of ResNet-18, on 200 EuroSAT tiles. Linux only.

python benchmarks/networks_memory.py
"""

import re
import tempfile
from pathlib import Path

import numpy as np
from common import data_folder

from ensemble.pipeline.runner import walk
from oof.data.images import list_images
from oof.models.networks import NetworkSettings, plan
from oof.models.problem import ImageSet, Problem
from oof.store import Store, digest_files
from oof.targets.multiclass import Multiclass

paths = list(list_images([data_folder() / "eurosat"]).values())[::10]
truth = Multiclass().from_classes(list(map(str, paths)), [p.parent.name for p in paths], "eurosat")
images = ImageSet(paths, digest_files(paths))
problem = Problem(truth, np.arange(len(paths)) % 10, None, images, ImageSet([], ""))
folds = plan("net", NetworkSettings(network="resnet18", size=64, epochs=2), problem).folds
with tempfile.TemporaryDirectory() as scratch:
    for stage in walk(folds.values()):
        Store(Path(scratch)).build(stage)
        kilobytes = re.findall(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[0]
        print(f"{stage.title}: {int(kilobytes) / 1000:.0f} MB", flush=True)
