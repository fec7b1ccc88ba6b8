from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from oof import plugins
from oof.models.networks import Network
from oof.models.planning import plan_models
from oof.models.samples import Problem, Samples
from oof.store import Store, digest_files
from oof.tables.storage import read_vectors
from oof.targets import TARGETS, Truth

plugins.search_in(Path(__file__).parent)

TINY = {"network": "tiny_vgg", "size": 16, "epochs": 3, "batch_size": 16, "learning_rate": 0.01}


@dataclass(frozen=True)
class Bench:
    """A problem and a work folder."""

    problem: Problem
    store: Store

    def network(self, **settings):
        return Network(**TINY | settings)

    def shared(self, **settings):
        """The folders of the statistics and the weights."""
        return [self.build(stage) for stage in self.plan(**settings).shared.values()]

    def plan(self, **settings):
        return plan_models({"net": self.network(**settings)}, self.problem, self.store)["net"]

    def build(self, stage):
        for need in stage.needs:
            self.build(need)
        self.store.build(stage)
        return self.store.folder(stage)

    def fold(self, number=0, **settings):
        return self.build(self.plan(**settings).fits[number])

    def oof(self, number=0, **settings):
        return read_vectors(self.build(self.plan(**settings | {"folds": number}).oof))

    def test(self, **settings):
        return read_vectors(self.build(self.plan(**settings).test))

    def truth(self, number=0):
        return self.problem.truth.y[self.problem.folds == number]

    def relabelled(self, y, task="multilabel", labels=None):
        labels = labels or tuple(f"label{n}" for n in range(y.shape[1]))
        truth = Truth(self.problem.truth.ids, labels, y.astype(np.float32), TARGETS[task])
        return self.changed(truth=truth)

    def changed(self, **fields):
        return replace(self, problem=replace(self.problem, **fields))

    def with_images(self, train, test=()):
        def samples(ids, paths):
            return Samples.of(ids, list(paths), [digest_files([path]) for path in paths])

        ids = [f"new{n:03}" for n in range(len(test))]
        train, test = samples(self.problem.truth.ids, train), samples(ids, test)
        return self.changed(train=train, test=test, test_ids=ids)

    def elsewhere(self):
        return replace(self, store=Store(self.store.root / "elsewhere"))


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    """Simulated pictures of mixed sizes, with a patch in some of red, green and blue."""
    folder, rng = tmp_path_factory.mktemp("pictures"), np.random.default_rng(0)
    y = (rng.random((125, 3)) < 0.5).astype(np.float32)
    for row, colours in enumerate(y):
        picture = rng.uniform(0, 90, (*rng.integers(16, 24, 2), 3))
        top, left = rng.integers(0, 6, 2)
        picture[top : top + 10, left : left + 10] += 150 * colours
        Image.fromarray(picture.astype(np.uint8)).save(folder / f"{row:03}.png")
    return sorted(folder.iterdir()), y


@pytest.fixture
def bench(pictures, tmp_path):
    paths, y = pictures
    ids = [path.stem for path in paths[:120]]
    truth = Truth(ids, ("red", "green", "blue"), y[:120], TARGETS["multilabel"])
    problem = Problem(truth, np.arange(120) % 3, None, None, None, [])
    return Bench(problem, Store(tmp_path / "work")).with_images(paths[:120], paths[120:])


@pytest.fixture
def own():
    """Settings for a user's network that counts as pretrained, and so has a frozen stage."""
    return {"network": "own_networks:filters", "epochs": 2, "learning_rate": 1e-3}


@pytest.fixture(scope="session")
def random_timm(tmp_path_factory):
    """For one of timm's tiny models, settings that make its random weights count as pretrained."""
    timm = pytest.importorskip("timm")
    import torch
    from safetensors.torch import save_file

    def settings(name):
        file = tmp_path_factory.getbasetemp() / f"{name}.safetensors"
        if not file.exists():
            torch.manual_seed(0)
            save_file(timm.create_model(name).state_dict(), file)
        return {"network": f"timm/{name}", "weights": file, "epochs": 2, "learning_rate": 1e-3}

    return settings


@pytest.fixture(params=["keras", "timm"])
def either(request, own):
    """A pretrained network of each engine."""
    return (
        own if request.param == "keras" else request.getfixturevalue("random_timm")("test_resnet")
    )
