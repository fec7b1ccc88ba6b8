"""Each training option does what it says, and weights reach what is learnt."""

from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from oof.models.networks import Network, batches, fold
from oof.models.networks.batches import TrainingRows, balanced_chances, training_batches
from oof.models.networks.engines import engine_for
from oof.models.networks.heads import Head
from oof.models.networks.resizing import read_cropped, read_padded
from oof.models.networks.spec import BackboneSpec
from oof.models.networks.training import Training

PLAIN = {"network": "tiny_vgg", "size": 8, "batch_size": 4, "augment": "none"}
PIXELS = np.random.default_rng(0).integers(0, 256, (8, 8, 8, 3), np.uint8)
ROWS = TrainingRows(np.arange(8), np.eye(8, dtype="f"), np.ones((8, 8), "f"), np.arange(8))


def epoch(pixels=PIXELS, **keys):
    pairs = training_batches(pixels, ROWS, Network(**PLAIN | keys), 0)
    x, targets = map(np.concatenate, zip(*pairs, strict=True))
    return x, targets[:, :8]


@given(st.sampled_from(["mixup", "cutmix"]), st.integers(0, 100))
def test_labels_are_mixed_as_their_pictures_are(kind, seed):
    greys = np.linspace(0, 1, 8, dtype="f")
    x, y = epoch(np.ones((8, 8, 8, 3), "f") * greys[:, None, None, None], seed=seed, **{kind: 1})
    assert np.allclose(x.mean(axis=(1, 2, 3)), y @ greys, atol=1e-5)
    assert np.allclose(y.sum(axis=1), 1)


@pytest.mark.parametrize(
    "key", ["shift", "tilt", "brightness", "colour", "mixup", "cutmix", "crop"]
)
def test_an_augmentation_changes_pictures_alike_in_any_number_of_threads(key, monkeypatch):
    x, _ = epoch(**{key: 0.5})
    assert not np.allclose(x, epoch()[0], atol=1e-3)
    monkeypatch.setattr(batches, "FEEDING_THREADS", 1)
    assert np.array_equal(x, epoch(**{key: 0.5})[0])


@pytest.mark.parametrize("bands", [2, 5, 200])
def test_any_number_of_bands_moves_as_one(bands):
    x, _ = epoch(PIXELS[..., :1].repeat(bands, axis=3), tilt=30)
    assert x.shape == (8, 8, 8, bands)
    assert np.allclose(x, epoch(tilt=30)[0][..., :1], atol=0.03)


def test_a_users_transform_is_applied():
    assert np.allclose(epoch(transform="own_networks:negative")[0], 1 - epoch()[0], atol=1e-6)


def test_balanced_sampling_draws_each_class_equally():
    y = np.eye(3)[[0] * 7 + [1] * 2 + [2]]
    assert np.allclose(balanced_chances(y, 1) @ y, 1 / 3)
    assert np.allclose(balanced_chances(y[:, 2:], 1) @ y[:, 2:], 1 / 2)


def test_label_smoothing_moves_towards_the_blind_guess():
    settings, y = Network(**PLAIN, label_smoothing=0.2), np.eye(4)[:1]
    assert np.allclose(Head(tuple("abcd"), "multiclass").smoothed(y, settings), 0.05 + 0.8 * y)
    assert np.allclose(Head(tuple("abcd"), "multilabel").smoothed(y, settings), 0.1 + 0.8 * y)


def test_resizing_can_keep_the_shape(tmp_path):
    picture = np.full((10, 40, 3), 100, np.uint8)
    picture[:, 12:28] = 200
    Image.fromarray(picture).save(path := tmp_path / "wide.png")
    assert read_padded(path, (20, 20), None)[:, 10, 0].tolist() == [0] * 7 + [200] * 5 + [0] * 8
    assert (read_cropped(path, (20, 20), None) == 200).all()


@pytest.mark.slow
def test_numbers_are_learnt_without_crops_unless_asked(bench, own, monkeypatch):
    crops = []

    def batches(pixels, rows, settings, *others):
        crops.append(settings.crop)
        return training_batches(pixels, rows, settings, *others)

    monkeypatch.setattr(fold, "training_batches", batches)
    numbers = bench.relabelled(bench.problem.truth.y, "regression")
    for each, keys in [(numbers, {}), (numbers, {"crop": 0.7}), (bench, {})]:
        each.fold(**own | {"epochs": 1} | keys)
    assert crops == [1, 0.7, 0.7]


@pytest.mark.parametrize(("kind", "epochs"), [("weights", 0), ("known", 1)])
def test_cells_without_weight_teach_nothing(bench, either, epochs, kind):
    truth, counts = bench.problem.truth, np.arange(120) % 4 > 1
    marked = replace(
        truth, **{kind: counts * 1.0 if kind == "weights" else np.c_[counts, counts, counts]}
    )
    spoilt = replace(marked, y=np.where(counts[:, None], truth.y, 1 - truth.y))
    settings = either | {"epochs": epochs}
    assert np.array_equal(*(bench.changed(truth=t).oof(**settings) for t in (marked, spoilt)))


def test_soft_labels_are_learnt_as_probabilities(bench, either):
    oof = bench.relabelled(0.3 + 0.4 * bench.problem.truth.y).oof(**either)
    assert np.abs(oof - (0.3 + 0.4 * bench.truth())).mean() < 0.08


@pytest.mark.slow
def test_the_snapshot_is_the_average_of_the_weights(bench, random_timm, monkeypatch):
    from safetensors.numpy import load_file

    from oof.models.networks.timm_engine.classifier import TimmTrainer

    step, biases = TimmTrainer.step, []

    def recording(trainer, *arguments):
        loss = step(trainer, *arguments)
        biases.append(trainer._network.dense.bias.detach().numpy().copy())
        return loss

    monkeypatch.setattr(TimmTrainer, "step", recording)
    monkeypatch.setattr("oof.models.networks.training.AVERAGE_EVERY", 1)
    saved = load_file(bench.fold(**random_timm("test_resnet"), ema=0.8) / "snapshot-0.safetensors")
    expected = np.average(biases, axis=0, weights=0.8 ** np.arange(len(biases))[::-1])
    assert np.allclose(saved["dense.bias"], expected, atol=1e-6)
    assert not np.allclose(saved["dense.bias"], biases[-1], atol=1e-6)


@pytest.mark.parametrize("engine", [pytest.param("keras", marks=pytest.mark.slow), "timm"])
def test_early_layers_take_smaller_steps(bench, engine, request):
    keys = {"size": 32, "freeze": 0, "layer_decay": 0.5, "weight_decay": 0}
    if engine == "timm":
        keys |= request.getfixturevalue("random_timm")("test_efficientnet")
    else:
        keys |= {"network": "resnet18", "weights": request.getfixturevalue("local_weights")}
    spec = BackboneSpec.read(settings := bench.network(**keys), *bench.shared(**keys))
    trainer = engine_for(spec.network).new_trainer(spec, Head(("a",), "binary"), settings, None)
    x, before = np.random.default_rng(0).random((4, 32, 32, 3), "f"), trainer.weights()
    for _ in range(2):
        trainer.step(x, np.ones((4, 2), "f"), 1e-3)
    steps = [
        np.abs(a - b).max() for a, b in zip(before, trainer.weights(), strict=True) if a.ndim == 4
    ]
    assert 0 < steps[0] < steps[-1] / 8


def test_single_numbers_among_the_weights_are_averaged_too(tmp_path):
    """Keras gives these as scalars, and its Normalization layer keeps a count as an integer."""

    class Counting(Training):
        batches, validation_loss = lambda self, epoch: [(None, None)] * 2, None

    steps, trainer = [], Mock(peak_rate=1)
    trainer.step = lambda *_: steps.append(1) or 0
    trainer.weights = lambda: [np.float32(len(steps)), np.int64(7)]
    trainer.save = Path.touch
    settings = Network(network="tiny_vgg", epochs=1, batch_size=1, ema=0.5)
    (training := Counting(tmp_path, "net", trainer, settings, None, "ab", "")).run()
    assert training.average == [2, 7]
