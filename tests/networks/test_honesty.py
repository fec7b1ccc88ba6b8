"""No label leaks, and a key changes exactly when its result would."""

import shutil

import numpy as np
import pytest

from oof import plugins
from oof.models.base import TrainedModel
from oof.models.networks import Network
from oof.models.networks.probe import split_groups
from oof.store import walk


@pytest.mark.parametrize("task", ["multilabel", "regression"])
@pytest.mark.slow
def test_a_folds_own_labels_do_not_reach_its_predictions(bench, either, task):
    """Through the frozen head, early stopping, the choice of snapshots and the target's scale."""
    settings = either | {"epochs": 4, "cycles": 2, "patience": 1}
    y = bench.problem.truth.y
    flipped = np.where((bench.problem.folds == 0)[:, None], 1 - y, y)
    # Separate work folders, so that fold 0 is really trained twice.
    before, after = bench.relabelled(y, task), bench.relabelled(flipped, task).elsewhere()
    assert np.array_equal(before.oof(0, **settings), after.oof(0, **settings))
    for other in (1, 2):
        assert np.abs(before.oof(other, **settings) - after.oof(other, **settings)).max() > 0.05
    assert before.plan(**settings).fits[0].key == after.plan(**settings).fits[0].key


@pytest.mark.slow
def test_a_fold_does_not_depend_on_the_folds_before_it(bench, either):
    first = bench.oof(1, **either)
    bench.fold(0, **either)
    assert np.array_equal(first, bench.elsewhere().oof(1, **either))


def test_inner_splits_keep_groups_whole():
    groups = np.random.default_rng(0).integers(100, 150, 400)
    parts = split_groups(groups, 10)
    assert set(parts) == set(range(10))
    assert all(len(set(parts[groups == group])) == 1 for group in set(groups))


def test_trying_one_fold_makes_the_stage_that_the_full_run_uses(bench):
    trial = bench.plan(folds=[1])
    assert list(trial.fits) == [1]
    assert trial.fits[1].key == bench.plan().fits[1].key


def test_keys_follow_the_images_content_and_not_their_place(bench, tmp_path):
    train, test = bench.problem.train.images, bench.problem.test.images
    moved = sorted(shutil.copytree(train[0].parent, tmp_path / "moved").iterdir())[: len(train)]
    key = bench.plan().fits[0].key
    assert bench.with_images(moved, test).plan().fits[0].key == key
    shutil.copyfile(moved[1], moved[0])
    assert bench.with_images(moved, test).plan().fits[0].key != key


CHANGES = {
    "network": "tiny_resnet", "size": 20, "weights": "none", "bands": [0], "augment": "d4",
    "tta": "none", "crop": 0.5, "epochs": 9, "batch_size": 7, "learning_rate": 0.5,
    "weight_decay": 0.5, "schedule": "cyclic", "cycles": 2, "patience": 1, "loss": "focal",
    "beta": 1, "gamma": 1, "batch_norm": "train", "precision": "float32", "seed": 1,
    "mean": 0.1, "std": 0.1, "frozen_share": 0, "exclusive": ["label0", "label1"],
    "shift": 0.1, "tilt": 5, "brightness": 0.1, "colour": 0.1, "ema": 0.9, "fit": "pad",
    "label_smoothing": 0.1, "mixup": 1, "cutmix": 1, "balance": 1,
    "transform": "own_networks:negative",
}  # fmt: skip


def test_every_setting_is_in_the_key(bench, own):
    others = {*TrainedModel.model_fields, "freeze", "layer_decay"}
    assert set(CHANGES) == set(Network.model_fields) - others
    bench = bench.relabelled(np.eye(3)[np.arange(120) % 3])
    usual = own | {"mean": 0.5, "std": 0.5}
    keys = {bench.plan(**usual | {key: value}).fits[0].key for key, value in CHANGES.items()}
    assert len(keys | {bench.plan(**usual).fits[0].key}) == len(CHANGES) + 1
    resnet = {"network": "resnet18", "size": 32, "weights": "none"}
    changes = (
        {},
        {"layer_decay": 0.5},
        {"weights": "imagenet", "freeze": 0},
        {"weights": "imagenet"},
    )
    assert len({bench.plan(**resnet | change).fits[0].key for change in changes}) == 4


def test_models_share_pixels_and_frozen_features(bench, own):
    def shared(**settings):
        return {stage.kind: stage.key for stage in walk([bench.plan(**settings).fits[0]])[:-1]}

    assert shared(**own) == shared(**own | {"epochs": 0, "loss": "focal", "seed": 3})
    assert shared(**own)["pixels"] == shared()["pixels"]


def test_editing_a_users_network_changes_the_key(bench, tmp_path):
    module = tmp_path / "edited_network.py"
    module.write_text("def build(shape): return 1")
    plugins.search_in(tmp_path)
    before = bench.plan(network="edited_network:build").fits[0].key
    module.write_text("def build(shape): return 2")
    plugins.search_in(tmp_path)
    assert bench.plan(network="edited_network:build").fits[0].key != before
