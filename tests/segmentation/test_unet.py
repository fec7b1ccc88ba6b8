import json
import logging
import shutil

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

import ensemble
from ensemble.commands.opening import open_job
from ensemble.pipeline.options import Options
from oof.data.masks import Masks
from oof.data.run_length import encode
from oof.errors import OutfoldError
from oof.models.networks.keras_engine.trainer import KerasTrainer
from oof.models.networks.spec import BackboneSpec
from oof.models.networks.views import VIEWS
from oof.models.unet import Unet
from oof.models.unet.batches import predicted_masks, training_batches
from oof.models.unet.canvas import Canvas
from oof.models.unet.engine import losses
from oof.models.unet.engine.architecture import unet
from oof.models.unet.engine.fused import fuse_batch_norms
from oof.models.unet.engine.trainer import UnetTrainer
from oof.store import walk
from oof.tables.masks import read_masks
from tests.competition import outfold, read

SIDES = st.integers(1, 16)
# One network for every test that trains, because building it is what takes the time.
TINY = {
    "network": "unet",
    "size": [16, 20],
    "fit": "pad",
    "depth": 1,
    "width": 8,
    "convolutions": 1,
    "dropout": 0.02,
    "augment": "flips",
    "loss": ["cross_entropy", "dice"],
    "epochs": 6,
    "cycles": 2,
    "batch_size": 8,
    "learning_rate": 0.03,
}


def trained_here(survey, *overrides, work="outfold-work"):
    """The job, with its stages made in this process."""
    survey.recipe["base"].setdefault("net", TINY)
    job = open_job(Options(survey.save(), survey.folder / work, overrides))
    for stage in walk(job.goals, job.store.has):
        job.store.build(stage)
    return job


def fold_masks(job, fold):
    stage = next(s for s in walk(job.goals) if s.name == f"net fold {fold} OOF")
    return np.stack(list(read_masks(job.store.folder(stage))))


def built(shape=(32, 32, 3), **keys):
    settings = Unet(size=shape[:2], weights="none", **keys)
    spec = BackboneSpec(settings.network, None, shape, False, *[None] * 4, "float32", 0)
    return keras.Model(*unet(spec, settings))


@given(SIDES, SIDES)
def test_padding_reflects_and_is_cut_off_again(height, width):
    picture = np.random.default_rng(0).random((height, width, 1), np.float32)
    canvas = Canvas((16, 16), "pad")
    laid, top, left = canvas.lay(picture)[..., 0], (16 - height) // 2, (16 - width) // 2
    assert np.array_equal(canvas.lift(laid, (height, width)), picture[..., 0])
    if top and height > 1:
        assert np.array_equal(laid[top - 1, left : left + width], picture[1, :, 0])


@pytest.mark.parametrize("tta", VIEWS)
@pytest.mark.parametrize("canvas", [Canvas((48, 48), "resize"), Canvas((48, 48), "pad", 2)])
def test_each_view_is_turned_back_at_the_images_own_size(tta, canvas):
    sizes = np.array([(20, 31), (9, 14), (70, 40)])
    ramps = [np.add.outer(np.linspace(0, 80, h), np.linspace(0, 160, w)) for h, w in sizes]
    pictures = [canvas.lay(ramp.astype(np.uint8)[..., None]) for ramp in ramps]
    made = predicted_masks(lambda x: x, pictures, sizes, canvas, tta, batch_size=4)
    for levels, ramp in zip(made, ramps, strict=True):
        assert np.abs(levels - ramp).max() < 4


@pytest.mark.parametrize("moves", [{"augment": "d4"}, {"crop": 0.5}, {"shift": 0.2}, {"tilt": 30}])
def test_image_and_mask_move_alike(moves):
    mask = np.zeros((21, 27), bool)
    mask[3:12, 5:20] = mask[12:17, 5:9] = True
    s = Unet(**{"network": "unet", "size": 32, "fit": "pad", "augment": "none"} | moves)
    pixels = s.canvas.lay(np.dstack([mask * np.uint8(255)] * 3))[None]
    masks = Masks([encode(mask)] * 16, np.tile(mask.shape, (16, 1)), np.zeros(16))
    x, y = next(training_batches(pixels, np.zeros(16, int), masks, s, epoch=0))
    assert np.array_equal(x[..., :1] > 0.5, y)
    assert len(np.unique(y, axis=0)) > 4


def slow_lovasz(y, logits):
    errors, wrong, total, before = 1 - logits * (2 * y - 1), np.zeros(len(y), bool), 0, 0
    for pixel in np.argsort(-errors):
        wrong[pixel] = True
        lost = wrong.sum() / (wrong | (y > 0)).sum()
        hinge = errors[pixel] + 1 if errors[pixel] > 0 else np.exp(errors[pixel])
        total, before = total + hinge * (lost - before), lost
    return total


def test_losses_match_their_definitions():
    rng = np.random.default_rng(0)
    y = (rng.random((4, 30)) < [[0], [0.2], [0.7], [1]]).astype(np.float32)
    logits = rng.normal(0, 2, y.shape).astype(np.float32)
    p = expit(logits)
    shared, total = (y * p).sum(axis=1), (y + p).sum(axis=1)
    expected = {
        "cross_entropy": -np.log(np.where(y, p, 1 - p)).mean(axis=1),
        "dice": 1 - (2 * shared + 1) / (total + 1),
        "jaccard": 1 - (shared + 1) / (total - shared + 1),
        "lovasz": np.array(list(map(slow_lovasz, y, logits))),
    }
    images = y.reshape(4, 5, 6, 1), logits.reshape(4, 5, 6, 1)
    for name, values in expected.items():
        assert np.allclose(losses.mask_loss([name])(*images), values, atol=1e-5)
    summed = losses.mask_loss(list(expected), empty_weight=0)(*images)
    assert np.allclose(summed, sum(expected.values()) * [0, 1, 1, 1], atol=1e-5)


def test_losses_follow_each_other():
    then = [{"at": 0.75, "loss": "lovasz"}, {"at": 0.25, "loss": ["dice", "jaccard"]}]
    settings = Unet(network="unet", epochs=4, loss="cross_entropy", then=then)
    used = [settings.losses_in(epoch) for epoch in range(4)]
    assert used == [("cross_entropy",), ("dice", "jaccard"), ("dice", "jaccard"), ("lovasz",)]


def test_the_plain_network_has_the_shape_asked_for():
    model = built((21, 34, 4), network="unet", depth=2, width=5, convolutions=3, dilation=2)
    convolutions = [layer for layer in model.layers if getattr(layer, "kernel_size", 0) == (3, 3)]
    assert [layer.filters for layer in convolutions] == np.repeat([5, 10, 20, 10, 5], 3).tolist()
    assert [c.filters for c in convolutions if c.dilation_rate == (2, 2)] == [20] * 3
    assert model.outputs[0].shape == (None, 21, 34, 1)


@pytest.mark.parametrize(
    ("network", "side", "deepest"),
    [("resnet18", 101, 13), ("vgg16", 32, 4), ("inception_v3", 96, 9)],
)
@pytest.mark.slow
def test_backbones_are_cut_at_the_depth_asked_for(network, side, deepest):
    model = built((side, side, 3), network=network, depth=3, classifier=False)
    backbone = next(layer for layer in model.layers if hasattr(layer, "layers"))
    assert backbone.outputs[-1].shape[1] == deepest
    assert model.outputs[0].shape == (None, side, side, 1)


def test_fused_batch_norm_trains_as_the_usual_one_does():
    x = np.random.default_rng(0).normal(1, 2, (8, 16, 16, 3)).astype(np.float32)
    results = []
    for change in (fuse_batch_norms, lambda model: None):
        keras.utils.set_random_seed(0)
        stack = [keras.layers.Conv2D(3, 1), keras.layers.BatchNormalization(momentum=0.5)]
        change(model := keras.Sequential([keras.Input(x.shape[1:]), *stack]))
        model.compile(keras.optimizers.SGD(0.5), "mse", run_eagerly=True)
        model.train_on_batch(x, x)
        results.append([*model.get_weights(), model(x)])
    assert not np.array_equal(results[0][-1], results[1][-1])
    for fused, usual in zip(*results, strict=True):
        assert np.allclose(fused, usual, rtol=2e-3, atol=1e-3)


@pytest.mark.slow
def test_a_unet_trains_in_float16():
    settings = Unet(**TINY | {"precision": "float16"})
    spec = BackboneSpec("unet", None, (16, 20, 3), False, *[None] * 4, "float16", 0)
    trainer, x = UnetTrainer(spec, settings), np.random.default_rng(0).random((4, 16, 20, 3), "f")
    losses = [trainer.step(x, (x[..., :1] > 0.5).astype("f"), 0.03) for _ in range(10)]
    assert losses[-1] < 0.9 * losses[0]


def test_a_depth_that_the_backbone_lacks_is_refused():
    with pytest.raises(OutfoldError, match="set `depth`"):
        built((64, 64, 3), network="resnet18", depth=6)


@pytest.mark.slow
def test_training_to_a_submission_and_an_export(survey):
    job = trained_here(survey)
    files = (survey.folder / "out.csv", survey.folder / "export")
    outfold("submit", survey.save(), "-o", files[0])
    printed = outfold(
        "score", files[0], "--truth", survey.data / "test_truth.csv", "--metric", "iou"
    )
    empty = np.mean([not mask.any() for mask in survey.masks("test_truth.csv").values()])
    assert min(float(printed.stdout.split()[-1]), job.board().chosen.score + 0.1) > empty + 0.2
    assert np.array_equal(
        np.stack([m for (m,) in job.oof_masks()])[job.shared.folds == 1], fold_masks(job, 1)
    )
    outfold("export", survey.save(), "-o", files[1])
    assert len(list(files[1].rglob("snapshot-*.keras"))) == 6
    shutil.rmtree(job.store.root)
    model = ensemble.load(files[1])
    assert model.predict(survey.data / "test")["rle_mask"].to_list() == list(
        read(files[0])["rle_mask"]
    )
    id_, probabilities = next(model.probability_masks(survey.data / "test/test_0003.png"))
    assert (id_, probabilities.shape) == ("test_0003", (28, 36))


@pytest.mark.slow
def test_a_folds_own_masks_never_reach_its_network(survey):
    survey.recipe["base"]["net"] = TINY | {"folds": [0, 1], "epochs": 2, "patience": 1}
    del survey.recipe["data"]["test_images"], survey.recipe["data"]["sample_submission"]
    before = trained_here(survey)
    labels = read(survey.data / "train.csv")
    own_fold = np.array(before.data.truth.ids)[before.data.plans["net"].folds == 0]
    labels.loc[labels.iloc[:, 0].isin(own_fold), "rle_mask"] = "1 500"
    labels.to_csv(survey.folder / "changed.csv", index=False)
    after = trained_here(survey, "data.labels='changed.csv'", work="elsewhere")
    assert np.array_equal(fold_masks(before, 0), fold_masks(after, 0))
    assert not np.array_equal(fold_masks(before, 1), fold_masks(after, 1))
    history = after.store.folder(after.data.plans["net"].fits[0]) / "history.json"
    assert all(
        0 < epoch["validation_loss"] < 1 for epoch in json.loads(history.read_text())["epochs"]
    )


@pytest.mark.slow
def test_a_killed_fold_goes_on_from_its_last_epoch(survey, monkeypatch, caplog):
    changes = {"folds": 0, "epochs": 4, "then": {"at": 0.5, "loss": "lovasz"}}
    survey.recipe["base"]["net"] = TINY | changes
    unbroken, used = trained_here(survey, work="elsewhere"), []

    def dying(trainer, *arguments):
        used.append(trainer._names)
        if len(used) == 41:  # there are 13 steps in an epoch
            raise KeyboardInterrupt
        return KerasTrainer.step(trainer, *arguments)

    monkeypatch.setattr(UnetTrainer, "step", dying)
    with pytest.raises(KeyboardInterrupt):
        trained_here(survey)
    monkeypatch.setattr(logging.getLogger("outfold"), "propagate", True)
    with caplog.at_level(logging.INFO, "outfold"):
        assert np.array_equal(fold_masks(trained_here(survey), 0), fold_masks(unbroken, 0))
    assert "going on after epoch 3" in caplog.text
    assert used == [("cross_entropy", "dice")] * 26 + [("lovasz",)] * 28
