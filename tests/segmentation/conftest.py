from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import tomli_w
from PIL import Image
from scipy.ndimage import gaussian_filter

from ensemble.tasks.segmentation.demo import SIZE, write_data
from oof.data import run_length
from tests.competition import read


@dataclass
class Survey:
    """The demo's simulated pictures, and a recipe for them that a test may change."""

    data: Path
    folder: Path

    def __post_init__(self):
        names = {"labels": "train.csv", "images": "train", "test_images": "test"}
        names |= {"metadata": "depths.csv", "sample_submission": "sample_submission.csv"}
        paths = {key: str(self.data / name) for key, name in names.items()}
        self.recipe = {
            "data": {"task": "segmentation", "metric": "salt_iou", **paths},
            "folds": {"k": 3},
            "base": {},
            "stack": {"learners": []},
        }

    def masks(self, file="train.csv"):
        rows = read(self.data / file).itertuples(index=False)
        return {id_: run_length.decode(code, SIZE) for id_, code in rows}

    def bring(self, name, predict, suffix=".npy"):
        """Add an outside model, whose `predict(mask, rng)` gives probabilities."""
        rng, self.recipe["base"][name] = np.random.default_rng(list(name.encode())), {}
        for part, file in (("oof", "train.csv"), ("test", "test_truth.csv")):
            folder = self.folder / name / part
            folder.mkdir(parents=True)
            self.recipe["base"][name][part] = f"{name}/{part}"
            for id_, mask in self.masks(file).items():
                p = np.clip(predict(mask, rng), 0, 1).astype(np.float32)
                if suffix == ".npy":
                    np.save(folder / id_, p)
                else:
                    Image.fromarray(np.rint(p * 65535).astype(np.uint16)).save(
                        folder / f"{id_}.png"
                    )
        return self

    def bring_noisy(self, name, noise=1.0, suffix=".npy"):
        def predict(mask, rng):
            return gaussian_filter(0.2 + 0.6 * mask + rng.normal(0, noise, mask.shape), 1.5)

        return self.bring(name, predict, suffix)

    def save(self):
        path = self.folder / "recipe.toml"
        path.write_text(tomli_w.dumps(self.recipe))
        return path


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shapes")
    write_data(folder, train=150, test=30)
    return folder


@pytest.fixture
def survey(shapes, tmp_path):
    return Survey(shapes, tmp_path)
