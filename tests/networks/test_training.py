import json
import logging

import numpy as np
import pytest
from sklearn.metrics import r2_score, roc_auc_score

from oof.errors import OutfoldError
from oof.models.networks import Network
from oof.models.networks.engines import engine_for
from oof.models.networks.fold import frozen_share
from oof.models.networks.heads import Head
from oof.models.networks.keras_engine import trainer as keras_trainer
from oof.models.networks.keras_engine.snapshots import open_snapshot
from oof.models.networks.probe import Probe
from oof.models.networks.spec import BackboneSpec


def epochs_of(folder):
    return json.loads((folder / "history.json").read_text())["epochs"]


@pytest.mark.parametrize(
    "settings",
    [
        {"network": "tiny_vgg", "augment": "d4", "crop": 0.7},
        {"network": "tiny_resnet", "loss": "focal", "schedule": "one_cycle"},
        {"network": "tiny_inception", "loss": ["cross_entropy", "soft_fbeta"], "size": [16, 20]},
    ],
)
@pytest.mark.slow
def test_each_family_learns(bench, settings):
    assert roc_auc_score(bench.truth(), bench.oof(epochs=8, **settings)) > 0.95


@pytest.mark.parametrize("epochs", [0, 2])
def test_each_head_learns(bench, either, epochs):
    settings, y = either | {"epochs": epochs}, bench.problem.truth.y
    classes = bench.relabelled(np.eye(4)[(y[:, :2] @ [1, 2]).astype(int)], "multiclass")
    predictions = classes.oof(**settings)
    assert np.allclose(predictions.sum(axis=1), 1, atol=1e-5)
    assert (predictions.argmax(axis=1) == classes.truth().argmax(axis=1)).mean() > 0.9

    binary = bench.relabelled(y[:, :1], "binary")
    assert roc_auc_score(binary.truth(), binary.oof(**settings)) > 0.95

    numbers = bench.relabelled(y[:, :2] * [1000, 0.01] + [5000, -1], "regression")
    assert r2_score(numbers.truth(), numbers.oof(**settings)) > 0.75


@pytest.mark.slow
def test_a_specialist_allows_rows_with_none_of_its_labels(bench, own):
    red, green, blue = bench.problem.truth.y.T
    y = np.column_stack([red * green, blue, red * (1 - green)])
    bench = bench.relabelled(y, labels=("yellow", "blue", "red"))
    settings = own | {"exclusive": ["red", "yellow"]}
    assert bench.plan(**settings).labels == ("yellow", "red")
    predictions, truth = bench.oof(**settings), bench.truth()[:, [0, 2]]
    assert predictions.sum(axis=1).max() <= 1 + 1e-6
    assert predictions[truth.sum(axis=1) == 0].sum(axis=1).mean() < 0.2
    assert roc_auc_score(truth, predictions) > 0.95


@pytest.mark.slow
def test_labels_with_no_or_one_positive_stay_improbable(bench, own):
    y = np.zeros((120, 3))
    y[:, 0], y[1, 1] = bench.problem.truth.y[:, 0], 1
    predictions = bench.relabelled(y).oof(**own)
    assert 0 < predictions[:, 1:].min() < predictions[:, 1:].mean() < 0.05


@pytest.mark.parametrize("more", [{"epochs": 0}, {"cycles": 2, "schedule": "cyclic", "tta": "d4"}])
@pytest.mark.slow
def test_an_image_gets_the_same_prediction_in_any_test_set(bench, either, more):
    train, test = bench.problem.train.images, bench.problem.test.images
    alone = bench.with_images(train, test[3:4]).test(**either | more)
    assert np.allclose(alone, bench.test(**either | more)[3:4], atol=1e-5)


@pytest.mark.slow
def test_a_damaged_snapshot_is_named(bench, own):
    snapshot = bench.fold(**own) / "snapshot-0.keras"
    snapshot.write_bytes(b"damaged")
    with pytest.raises(OutfoldError, match=r"snapshot-0\.keras: Keras cannot load it"):
        open_snapshot(snapshot, own["network"], "auto")


@pytest.mark.slow
def test_the_frozen_network_counts_on_few_rows_only(bench, own):
    frozen, trained = bench.oof(**own | {"epochs": 0}), bench.oof(**own, frozen_share=0)
    assert not np.allclose(frozen, trained, atol=1e-4)
    assert np.allclose(bench.oof(**own), (frozen + trained) / 2, atol=1e-6)
    shares = [frozen_share(Network(**own), rows) for rows in (800, 2000, 40_000)]
    assert shares == [0.5, 0.25, 0]


@pytest.mark.slow
def test_a_model_from_other_hardware_runs_in_this_machines_precision(bench, own):
    snapshot = bench.fold(**own | {"epochs": 1, "precision": "bfloat16"}) / "snapshot-0.keras"
    x = np.random.default_rng(0).random((4, 16, 16, 3), np.float32)
    half, full = (open_snapshot(snapshot, "", kind)(x) for kind in ("bfloat16", "float32"))
    assert 0 < np.abs(half - full).max() < 0.05 * np.abs(full).max()


@pytest.mark.slow
def test_float16_trains_with_loss_scaling(bench, either):
    """The precision that a GPU gets. Unscaled, the gradients of so small a loss round to zero."""
    keys = either | {"precision": "float16", "loss": "own_networks:faint", "weight_decay": 0}
    spec = BackboneSpec.read(settings := bench.network(**keys), *bench.shared(**keys))
    engine = engine_for(spec.network)
    ones = np.ones(sum(engine.frozen_backbone(spec, 0)[1]), "f")
    start = Probe(0 * ones, ones, ones[:, None], ones[:1], 0)
    trainer = engine.new_trainer(spec, Head(("a",), "binary"), settings, start)
    before = trainer.state()
    trainer.step(np.random.default_rng(0).random((4, 16, 16, 3), "f"), np.ones((4, 2), "f"), 0.01)
    pairs = zip(before, trainer.state(), strict=True)
    assert any(not np.array_equal(old, new) for old, new in pairs if old.ndim == 4)


def test_there_may_be_no_test_images(bench, own):
    untested = bench.with_images(bench.problem.train.images)
    assert untested.plan(**own).test is None
    assert untested.plan(**own).fits[0].key == bench.plan(**own).fits[0].key


@pytest.mark.slow
def test_early_stopping_keeps_the_best_epoch(bench, monkeypatch):
    noise = bench.relabelled(np.random.default_rng(0).random((120, 3)) < 0.5)
    steps, saved_at = [], []
    kind = keras_trainer.KerasTrainer
    step, save = kind.step, kind.save
    monkeypatch.setattr(kind, "step", lambda *a: steps.append(1) or step(*a))
    monkeypatch.setattr(kind, "save", lambda *a: saved_at.append(len(steps)) or save(*a))
    losses = [epoch["validation_loss"] for epoch in epochs_of(noise.fold(epochs=40, patience=2))]
    best = np.argmin(losses) + 1
    assert len(losses) == best + 2 < 40
    assert saved_at[-1] == len(steps) // len(losses) * best


@pytest.mark.parametrize("damaged", [False, True])
@pytest.mark.slow
def test_a_killed_fold_goes_on_from_its_last_epoch(bench, either, monkeypatch, caplog, damaged):
    settings = either | {"epochs": 4, "cycles": 2, "crop": 0.8, "batch_norm": "train", "ema": 0.9}
    unbroken = bench.elsewhere().oof(**settings)
    engine = engine_for(either["network"])
    kind = getattr(engine, "TimmTrainer", None) or engine.KerasTrainer
    step, steps = kind.step, []

    def dying(*arguments):
        steps.append(1)
        if len(steps) == 17:  # there are five steps in an epoch
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(kind, "step", dying)
    with pytest.raises(KeyboardInterrupt):
        bench.fold(**settings)
    if damaged:
        (checkpoint,) = bench.store.root.glob("models/*.partial/checkpoint.npz")
        checkpoint.write_bytes(checkpoint.read_bytes()[:-40])
    with caplog.at_level(logging.INFO, "outfold"):
        assert np.array_equal(bench.oof(**settings), unbroken)
    assert len(steps) == 17 + (20 if damaged else 5)
    assert ("going on after epoch 3" in caplog.text) != damaged


@pytest.mark.slow
def test_ten_folds_build_one_model(bench):
    bench = bench.changed(folds=np.arange(120) % 10)
    before = keras_trainer._build.cache_info().misses
    for number in range(10):
        bench.fold(number, epochs=1, seed=7)
    assert keras_trainer._build.cache_info().misses == before + 1


@pytest.mark.parametrize("mode", ["frozen", "train"])
@pytest.mark.slow
def test_batch_norm_moves_only_when_asked(bench, own, mode):
    import keras

    model = keras.saving.load_model(bench.fold(**own, batch_norm=mode) / "snapshot-0.keras")
    (inner,) = [layer for layer in model.layers if isinstance(layer, keras.Sequential)]
    assert inner.layers[1].moving_mean.numpy().any() == (mode == "train")


@pytest.mark.slow
def test_divergence_is_an_error(bench, own):
    numbers = bench.relabelled(bench.problem.truth.y, "regression")
    with pytest.raises(OutfoldError, match="lower learning_rate"):
        numbers.fold(**own | {"learning_rate": 1e30})
