import shutil
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tomli_w
from PIL import Image

from ensemble.commands.opening import open_job
from ensemble.pipeline.options import Options
from oof.store import walk

HERE = Path(__file__).parent
COLOURS = np.array(["red", "green", "blue"])


@dataclass
class Project:
    """A folder of simulated data, and a recipe whose stages are made in this process."""

    folder: Path
    recipe: dict = field(default_factory=dict)

    def save(self):
        for module in (
            HERE / "own_model.py",
            HERE / "spy.py",
            HERE.parent / "networks/own_networks.py",
        ):
            shutil.copy(module, self.folder)
        (self.folder / "recipe.toml").write_text(tomli_w.dumps(self.recipe))
        return self.folder / "recipe.toml"

    def open(self, work="outfold-work"):
        return open_job(Options(self.save(), self.folder / work))

    def run(self, work="outfold-work"):
        job = self.open(work)
        for stage in walk(job.goals, job.store.has):
            job.store.build(stage)
        return job

    def read(self, name):
        return pd.read_csv(self.folder / name, dtype=str, keep_default_na=False)

    def write(self, name, frame):
        frame.to_csv(self.folder / name, index=False)

    def paint(self, folder, ids, seed):
        """A picture for each id, tinted in some of three colours, with its tags and metadata."""
        (self.folder / folder).mkdir(exist_ok=True)
        rng = np.random.default_rng(seed)
        y = rng.random((len(ids), 3)) < 0.5
        for id_, tint in zip(ids, y, strict=True):
            picture = rng.uniform(0, 120, (16, 16, 3)) + 90 * tint + rng.uniform(0, 40, 3)
            Image.fromarray(picture.astype(np.uint8)).save(self.folder / folder / f"{id_}.png")
        warmth = np.where(rng.random(len(ids)) < 0.1, np.nan, y[:, 0] + rng.normal(0, 0.3, len(y)))
        tags = [" ".join(COLOURS[row]) for row in y]
        place = np.where(y[:, 1] ^ (rng.random(len(y)) < 0.1), "field", "town")
        return pd.DataFrame({"id": ids, "tags": tags, "warmth": warmth, "place": place})


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.write("train.csv", project.paint("train", [f"row{n:02}" for n in range(80)], 0))
    test = project.paint("test", [f"new{n}" for n in range(8)], 1)
    project.write("test.csv", test.drop(columns="tags"))
    project.write("sample.csv", test[["id", "tags"]])
    data = {"task": "multilabel", "labels": "train.csv", "target": "tags", "images": "train"}
    data |= {"test_images": "test", "metadata": "test.csv", "sample_submission": "sample.csv"}
    project.recipe = {"data": data, "folds": {"k": 2}, "base": {}, "stack": {"learners": []}}
    return project


@pytest.fixture
def trained_on():
    """The rows and labels that a `spy` model was given for one fold."""

    def read(job, fold, name="spy"):
        folder = job.store.folder(job.data.plans[name].fits[fold])
        return pd.read_csv(folder / "saved/rows.csv").set_index("id")

    return read
