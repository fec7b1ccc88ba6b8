"""Fast routines against slow, obvious ones."""

from itertools import product

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import fbeta_score, log_loss

from oof.models.networks import Network
from oof.models.networks.batches import TrainingRows, mean_over_views, training_batches
from oof.models.networks.features import FrozenFeatures, shard_rows
from oof.models.networks.keras_engine.short_maps import pad_short_maps
from oof.models.networks.losses import summed_loss
from oof.models.networks.probe import LinearProblem, fit_probe
from oof.models.networks.schedules import SCHEDULES, split_epochs
from oof.models.networks.views import VIEWS, random_box, show
from oof.targets import TARGETS

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 6)).astype(np.float32)
LOGITS = X @ RNG.normal(size=(6, 3)).astype(np.float32)
FLAGS = (RNG.random((600, 3)) < expit(LOGITS)).astype(np.float32)
CLASSES = np.eye(3, dtype=np.float32)[(LOGITS + RNG.gumbel(size=(600, 3))).argmax(axis=1)]


def problem(x, y, task, weights=None):
    weights = np.ones_like(y) if weights is None else np.broadcast_to(weights[:, None], y.shape)
    return LinearProblem(x, y, weights, TARGETS[task])


@pytest.mark.parametrize("weights", [None, (2.0 * (X[:, 0] > 0) + 0.2).astype(np.float32)])
def test_heads_match_scikit_learns(weights):
    def ours(y, task):
        found = problem(X, y, task, weights).solve(penalty=5)
        return TARGETS[task].activate(X @ found[:-1] + found[-1])

    logistic = LogisticRegression(C=1 / 5)
    each = [logistic.fit(X, column, weights).predict_proba(X)[:, 1] for column in FLAGS.T]
    assert np.allclose(ours(FLAGS, "multilabel"), np.transpose(each), atol=0.015)
    together = logistic.fit(X, CLASSES.argmax(axis=1), weights).predict_proba(X)
    assert np.allclose(ours(CLASSES, "multiclass"), together, atol=0.015)
    ridge = Ridge(5).fit(X, LOGITS, weights).predict(X)
    assert np.allclose(ours(LOGITS, "regression"), ridge, atol=0.015)


def test_the_frozen_head_uses_features_beyond_its_main_components(monkeypatch):
    monkeypatch.setattr("oof.models.networks.probe.COMPONENTS", 1)
    probe = fit_probe(problem(X, LOGITS[:, :1], "regression"), [6], np.arange(600))
    assert np.allclose(probe.logits(X), LOGITS[:, :1], atol=0.15)


def test_the_frozen_head_leans_on_the_stage_that_helps():
    noise = np.random.default_rng(1).normal(size=(600, 100)).astype(np.float32)

    def weight_on_first(first, last):
        widths = [first.shape[1], last.shape[1]]
        x = np.hstack([first, last])
        probe = fit_probe(problem(x, FLAGS, "multilabel"), widths, np.arange(600))
        return np.square(probe.kernel[: widths[0]]).sum() / np.square(probe.kernel).sum()

    assert weight_on_first(noise, X) < 0.05
    assert weight_on_first(X, noise) > 0.9


@pytest.mark.parametrize("engine", ["keras", "torch"])
def test_losses_match_their_definitions(engine):
    ops, tensor = keras.ops, keras.ops.convert_to_tensor
    if engine == "torch":
        tensor = pytest.importorskip("torch").tensor
        from oof.models.networks.timm_engine.classifier import OPS as ops

    def ours(name, activation, y, logits=LOGITS, weights=1):
        loss = summed_loss(Network(network="tiny_vgg", loss=name), activation, ops)
        targets = np.hstack([y, np.ones_like(y) * weights]).astype(np.float32)
        return np.asarray(loss(tensor(targets), tensor(logits))).mean()

    weights, errors = RNG.random((600, 3)), np.abs(LOGITS - FLAGS)
    huber = np.where(errors < 1, errors**2 / 2, errors - 0.5)
    assert np.isclose(ours("huber", "linear", FLAGS, weights=weights), (huber * weights).mean())
    own = ours("own_networks:distance", "linear", FLAGS, weights=weights)
    assert np.isclose(own, (errors * weights).mean())
    for task, y in [("multilabel", expit(-LOGITS)), ("multiclass", softmax(X[:, :3], axis=1))]:
        target = TARGETS[task]
        expected = target.loss(y, target.activate(LOGITS.astype(float)), weights).mean()
        found = ours("cross_entropy", target.activation, y, weights=weights)
        assert np.isclose(found, expected, rtol=1e-3)

    p = np.where(FLAGS, expit(LOGITS), expit(-LOGITS))
    assert np.isclose(ours("cross_entropy", "sigmoid", FLAGS), -np.log(p).mean())
    assert np.isclose(ours("focal", "sigmoid", FLAGS), -((1 - p) ** 2 * np.log(p)).mean())
    q = softmax(LOGITS.astype(float), axis=1)
    assert np.isclose(ours("cross_entropy", "softmax", CLASSES), log_loss(CLASSES, q))
    assert np.isclose(
        ours("focal", "softmax", CLASSES), -(CLASSES * (1 - q) ** 2 * np.log(q)).sum() / 600
    )
    sure = np.sign(LOGITS) * 30
    by_row = fbeta_score(FLAGS, sure > 0, beta=2, average="samples", zero_division=1)
    assert np.isclose(1 - ours("soft_fbeta", "sigmoid", FLAGS, sure), by_row, atol=0.01)
    by_batch = fbeta_score(FLAGS[:, 0], sure[:, 0] > 0, beta=2)
    assert np.isclose(
        1 - ours("soft_fbeta", "sigmoid", FLAGS[:, :1], sure[:, :1]), by_batch, atol=0.01
    )


@pytest.mark.parametrize(("stride", "gap"), [(1, 1), (2, 1), (3, 1), (1, 2)])
@pytest.mark.parametrize("kernel", [(3, 3), (7, 1), (4, 2)])
def test_short_maps_are_padded_first_and_give_the_same_values(kernel, stride, gap, monkeypatch):
    conv = keras.layers.Conv2D(2, kernel, stride, "same", dilation_rate=gap)
    maps = [RNG.normal(size=(2, rows, 5, 3)).astype(np.float32) for rows in (1, 2)]
    expected = [keras.ops.convert_to_numpy(conv(x)) for x in maps]
    pad_short_maps(conv)
    monkeypatch.delattr(keras.layers.Conv2D.__base__, "convolution_op")  # the slow path
    for x, values in zip(maps, expected, strict=True):
        assert keras.ops.convert_to_numpy(conv(x)) == pytest.approx(values, abs=1e-5)


def test_views_are_the_flips_and_quarter_turns():
    picture = np.arange(9).reshape(3, 3, 1)

    def seen(name):
        return {show(picture, view).tobytes() for view in VIEWS[name]}

    turned = product([picture, np.fliplr(picture)], range(4))
    assert seen("d4") == {np.rot90(side, turns).tobytes() for side, turns in turned}
    assert seen("hflip") == {picture.tobytes(), np.fliplr(picture).tobytes()}
    assert seen("vflip") == {picture.tobytes(), np.flipud(picture).tobytes()}


@given(st.integers(1, 20), st.sampled_from(list(VIEWS)), st.integers(1, 20))
def test_tta_is_the_mean_over_views(count, tta, batch_size):
    pictures = np.random.default_rng(count).random((count, 3, 3, 2), np.float32)
    expected = [np.mean([show(p, view)[0, 1] for view in VIEWS[tta]], axis=0) for p in pictures]
    assert np.allclose(mean_over_views(lambda x: x[:, 0, 1], pictures, tta, batch_size), expected)


@given(st.integers(1, 30), st.integers(1, 12), st.sampled_from(list(VIEWS)))
def test_an_epoch_shows_each_row_with_its_label_in_an_allowed_view(count, batch_size, augment):
    pixels = np.random.default_rng(0).random((2 * count, 8, 8, 3), np.float32)
    rows = np.arange(count) * 2
    settings = Network(network="tiny_vgg", size=8, batch_size=batch_size, augment=augment, crop=1)
    training = TrainingRows(rows, rows[:, None], np.ones((count, 1), int), rows)
    batches = training_batches(pixels, training, settings, 3)
    shown = [pair for x, y in batches for pair in zip(x, y[:, 0], strict=True)]
    assert {row for _, row in shown} == set(rows)
    for picture, row in shown:
        assert any(np.allclose(picture, show(pixels[row], view)) for view in VIEWS[augment])


@given(st.floats(0.01, 1), st.integers(0, 1000))
def test_crops_lie_inside_and_keep_their_share(least, seed):
    left, top, right, bottom = random_box(10, 30, least, np.random.default_rng(seed))
    assert 0 <= left < right <= 30
    assert 0 <= top < bottom <= 10
    assert (right - left) * (bottom - top) >= 300 * least - 1e-6


@pytest.mark.parametrize(("name", "peak"), [("cosine", 10), ("one_cycle", 30), ("cyclic", 50)])
def test_rates_rise_to_one_peak_and_end_low(name, peak):
    rates = np.array([SCHEDULES[name](step / 100) for step in range(101)])
    assert rates[peak] == 1
    assert (np.diff(rates[: peak + 1]) > 0).all()
    assert (np.diff(rates[peak:]) < 0).all()
    assert 0 <= rates[-1] < 0.05


@given(st.integers(1, 9), st.integers(0, 30))
def test_cycles_share_out_the_epochs(cycles, more):
    parts = split_epochs(cycles + more, cycles)
    assert [epoch for part in parts for epoch in part] == list(range(cycles + more))
    assert max(map(len, parts)) - min(map(len, parts)) <= 1


def test_shards_read_as_one_table(tmp_path):
    folders = []
    for rows in shard_rows(len(X)):
        folders.append(folder := tmp_path / str(rows.start))
        folder.mkdir()
        np.save(folder / "features.npy", X[rows])
        (folder / "widths.json").write_text("[6]")
    wanted = np.flatnonzero(FLAGS[:, 0])
    assert len(folders) > 1
    assert np.array_equal(FrozenFeatures(folders).take(wanted), X[wanted])
