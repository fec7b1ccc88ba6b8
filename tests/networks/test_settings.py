import re
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from pydantic import ValidationError

from oof.errors import OutfoldError
from oof.models.base import TrainedModel
from oof.models.networks import Network

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"network": "resnet-18"}, "did you mean 'resnet18'"),
        ({"network": "keras.applications.xception"}, "did you mean 'keras.applications.Xception'"),
        ({"epoch": 3}, "did you mean 'epochs'"),
        ({"tta": "D4"}, "did you mean 'd4'"),
        ({"loss": ["focal", "soft_f"]}, "did you mean 'soft_fbeta'"),
        ({"schedule": "onecycle"}, "did you mean 'one_cycle'"),
        ({"network": "inception_v3", "size": 64}, "75 or more"),
        ({"size": [64, 96], "tta": "d4"}, "square"),
        ({"epochs": 2, "cycles": 3}, "3 cycles"),
        ({"weights": "model.pth"}, "is not"),
        ({"weights": "none", "epochs": 0}, "needs epochs"),
        ({"network": "tiny_vgg", "weights": "imagenet"}, "no published weights"),
        ({"network": "keras.applications.VGG16", "weights": "timm/vgg16.tv_in1k"}, "Keras file"),
        ({"network": "mine:net", "freeze": 1}, "trainable"),
        ({"mean": 0.5}, "both mean and std"),
    ],
)
def test_mistakes_name_their_fix(keys, message):
    with pytest.raises(ValidationError, match=message):
        Network(**{"network": "resnet18"} | keys)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"exclusive": ["red", "gren"]}, "did you mean 'green'"),
        ({"exclusive": ["red", "green"]}, "carry more than one"),
        ({"loss": "huber"}, "does not suit multilabel"),
        ({"folds": [3]}, "use 0 to 2"),
        ({"weights": "absent.weights.h5"}, "no such weights file"),
    ],
)
def test_settings_that_do_not_suit_the_data_fail_before_any_work(bench, keys, message):
    with pytest.raises(OutfoldError, match=message):
        bench.plan(**keys)


def test_only_multilabel_tasks_have_specialists(bench):
    classes = bench.relabelled(np.eye(3)[np.arange(120) % 3], "multiclass")
    with pytest.raises(OutfoldError, match="only a multi-label task"):
        classes.plan(exclusive=["label0", "label1"])


@pytest.mark.parametrize("key", ["augment", "tta"])
def test_turning_mirrors_off_once_turns_them_off_everywhere(key):
    settings = Network(network="resnet18", **{key: "none"})
    assert (settings.augment, settings.tta) == ("none", "none")


def test_a_weights_file_lies_beside_the_recipe():
    keys = {"network": "resnet18", "weights": "w/model.safetensors"}
    settings = Network.model_validate(keys, context={"folder": Path("/recipes")})
    assert settings.weights == Path("/recipes/w/model.safetensors")


def test_the_shipped_networks_are_valid():
    recipes = [*ROOT.glob("recipes/planet*.toml"), ROOT / "recipes/eurosat.toml"]
    for recipe in [*recipes, ROOT / "ensemble/tasks/tables/demo.toml"]:
        for table in tomllib.loads(recipe.read_text())["base"].values():
            Network(**table)


def test_the_manual_lists_every_key():
    listed = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/networks.md").read_text(), re.MULTILINE)
    assert set(Network.model_fields) - set(TrainedModel.model_fields) <= set(listed)


def test_planning_imports_nothing_slow():
    code = (
        "import sys, oof.data.images, oof.models.networks as n;"
        "n.Network(network='keras.applications.Xception');"
        "print(*{'keras', 'tensorflow', 'scipy', 'huggingface_hub', 'tifffile'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
