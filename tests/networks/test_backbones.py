import json
import os
import platform
import subprocess
import sys

import keras
import numpy as np
import pytest
import tifffile
from sklearn.metrics import roc_auc_score

from oof import plugins
from oof.errors import OutfoldError
from oof.models.networks import Network
from oof.models.networks.hub import HubUnreachable
from oof.models.networks.keras_engine.backbones import backbone, stage_ends
from oof.models.networks.keras_engine.classifier import frozen_backbone
from oof.models.networks.keras_engine.normalisation import keras_normalisation, normalised, widen
from oof.models.networks.keras_engine.resnet import resnet18
from oof.models.networks.registry import ARCHITECTURES, ENGINE, IMAGENET_MEAN, IMAGENET_STD
from oof.models.networks.spec import BackboneSpec
from oof.models.networks.weights import weights_stage

FAMILIES = ["vgg16", "resnet18", "resnet50", "inception_v3", "densenet121"]
ONEDNN = "TF_ENABLE_ONEDNN_OPTS"


def backbone_for(bench, folder, shape, **keys):
    settings = Network(precision="float32", **keys)
    (folder / "pixels.json").write_text(json.dumps({"shape": shape}))
    try:
        weights = bench.build(weights_stage(settings))
    except HubUnreachable as error:  # a name that the hub lacks is a failure
        pytest.skip(str(error))
    return frozen_backbone(BackboneSpec.read(settings, folder, weights))


@pytest.mark.parametrize("network", FAMILIES)
@pytest.mark.slow
def test_features_match_timms(network, data, bench, tmp_path):
    known = np.load(data / "backbones" / f"{ARCHITECTURES[network].hub.split('/')[1]}.npz")
    mean, std = (0.5, 0.5) if network == "inception_v3" else (IMAGENET_MEAN, IMAGENET_STD)
    picture = (known["x"].astype(np.float32) * std + mean).astype(np.float32)
    run, widths = backbone_for(bench, tmp_path, picture.shape[1:], network=network)
    assert len(widths) == 5
    features = run(picture)[:, -widths[-1] :]
    assert np.abs(features - known["features"]).max() < 1e-4 * known["features"].max()


@pytest.mark.parametrize(
    ("network", "parameters"),
    [
        ("vgg19", 20_024_384),
        ("resnet34", 21_284_672),
        ("resnet101", 42_500_160),
        ("resnet152", 58_143_808),
    ],
)
@pytest.mark.slow
def test_deeper_networks_have_as_many_parameters_as_timms(network, parameters):
    model = plugins.load(f"{ENGINE}.{ARCHITECTURES[network].builder}")((32, 32, 3))
    assert sum(np.prod(variable.shape) for variable in model.trainable_weights) == parameters


def test_stages_end_at_each_stride():
    ends = stage_ends(resnet18((64, 64, 3)))
    shapes = [(32, 32, 64), (16, 16, 64), (8, 8, 128), (4, 4, 256), (2, 2, 512)]
    assert [end.output.shape[1:] for end in ends] == shapes


@pytest.mark.parametrize("name", ["VGG16", "Xception", "DenseNet169", "EfficientNetB0"])
def test_keras_normalisation_is_its_preprocess_input(name):
    module = {"DenseNet169": "densenet", "EfficientNetB0": "efficientnet"}.get(name, name.lower())
    x = np.random.default_rng(0).random((1, 2, 2, 3), np.float32)
    (mean, std), blue_first = keras_normalisation(f"keras.applications.{name}")
    ours = ((x[..., ::-1] if blue_first else x) - mean) / std
    assert np.allclose(
        ours, getattr(keras.applications, module).preprocess_input(x * 255), atol=1e-3
    )


@pytest.mark.slow
def test_a_keras_application_takes_a_local_file(bench, tmp_path):
    reference = keras.applications.VGG16(include_top=False, weights=None, input_shape=(32, 32, 3))
    reference.save_weights(file := tmp_path / "vgg.weights.h5")
    run, widths = backbone_for(
        bench, tmp_path, (32, 32, 3), network="keras.applications.VGG16", weights=file
    )
    x = np.random.default_rng(0).random((1, 32, 32, 3), np.float32)
    expected = reference.predict_on_batch(keras.applications.vgg16.preprocess_input(x * 255))
    assert np.allclose(run(x)[0, -widths[-1] :], expected.ravel(), atol=1e-4)


def test_local_weights_bring_their_normalisation(bench, local_weights):
    folder = bench.build(weights_stage(Network(network="resnet18", weights=local_weights)))
    assert json.loads((folder / "normalisation.json").read_text())["std"] == [0.4, 0.5, 0.6]


def test_weights_of_another_network_are_refused(bench, local_weights):
    with pytest.raises(OutfoldError, match="not timm's for resnet34"):
        bench.fold(network="resnet34", size=32, weights=local_weights)


def test_a_users_function_must_return_a_model(bench):
    with pytest.raises(OutfoldError, match="returned tuple"):
        bench.fold(network="own_networks:not_a_model")


@pytest.mark.parametrize("bands", [2, 4, 13])
def test_a_widened_layer_answers_grey_as_before(bands):
    kernel = np.random.default_rng(0).normal(size=(3, 3, 3, 5))
    assert np.allclose(widen(kernel, bands).sum(axis=2), kernel.sum(axis=2))


@pytest.mark.slow
def test_a_pretrained_network_sees_the_low_bits_of_a_fourth_band(bench, local_weights, tmp_path):
    rng, y = np.random.default_rng(0), bench.problem.truth.y[:, :1]
    paths = [tmp_path / f"{row}.tif" for row in range(len(y))]
    for path, label in zip(paths, y[:, 0], strict=True):
        picture = 5130 + rng.integers(0, 40, (32, 32, 4)) + [0, 0, 0, 60 * label]
        tifffile.imwrite(path, picture.astype(np.uint16), photometric="rgb")
    bench = bench.relabelled(y, "binary").with_images(paths, paths[:2])
    settings = {"network": "resnet18", "size": 32, "weights": local_weights, "learning_rate": 1e-4}
    frozen, trained = (
        bench.fold(**settings | {"learning_rate": r}, epochs=1) for r in (1e-9, 1e-4)
    )
    assert roc_auc_score(bench.truth(), bench.oof(**settings, epochs=1)) > 0.99
    assert np.isfinite(bench.test(**settings, epochs=1, folds=0)).all()

    def kernel(folder, name):
        model = keras.saving.load_model(folder / "snapshot-0.keras")
        (network,) = [layer for layer in model.layers if isinstance(layer, keras.Model)]
        return network.get_layer(name).kernel.numpy()

    # The first two stages stay frozen, and the third is trained.
    assert np.array_equal(kernel(frozen, "layer1-1-conv2"), kernel(trained, "layer1-1-conv2"))
    assert not np.array_equal(kernel(frozen, "layer2-0-conv1"), kernel(trained, "layer2-0-conv1"))


def keras_spec(name, bands=3, weights=None, asked=None):
    name = f"keras.applications.{name}"
    return BackboneSpec(name, None, (32, 32, bands), True, weights, asked, None, None, "float32", 0)


def saved_at_random(name, folder):
    model = getattr(keras.applications, name)(
        include_top=False, weights=None, input_shape=(32, 32, 3)
    )
    model.save_weights(folder / "random.weights.h5")
    return folder / "random.weights.h5"


@pytest.mark.parametrize(("name", "middle"), [("ResNet50", 0), ("EfficientNetB0", 114.5)])
def test_a_pixel_at_the_mean_asked_for_is_a_middling_one_to_the_network(name, middle):
    moments, image = ((0.1, 0.5, 0.9), (0.1, 0.2, 0.3)), keras.Input((32, 32, 3))
    model = keras.Model(image, normalised(image, keras_spec(name, asked=moments)))
    pixels = np.full((1, 32, 32, 3), moments[0], np.float32)
    assert np.allclose(model.predict_on_batch(pixels), middle, atol=0.01)


@pytest.mark.slow
def test_a_network_that_scales_its_input_answers_grey_alike_in_four_bands(tmp_path):
    weights = saved_at_random("EfficientNetB0", tmp_path)
    grey = np.random.default_rng(0).random((1, 32, 32, 1), np.float32)
    three, four = (
        frozen_backbone(keras_spec("EfficientNetB0", bands, weights))[0](grey.repeat(bands, axis=3))
        for bands in (3, 4)
    )
    assert np.abs(three - four).max() < 1e-3 * np.abs(three).max()


@pytest.mark.slow
def test_a_network_whose_stages_cannot_be_told_apart_still_trains(tmp_path):
    spec = keras_spec("NASNetMobile", weights=saved_at_random("NASNetMobile", tmp_path))
    model = keras.Model(*backbone(spec, freeze=2))
    assert 4e6 < sum(np.prod(v.shape) for v in model.trainable_weights) < model.count_params()


@pytest.mark.skipif(
    platform.machine() != "x86_64" or keras.backend.backend() != "tensorflow",
    reason="oneDNN serves TensorFlow on x86",
)
@pytest.mark.parametrize(("asked", "enabled"), [({}, "True"), ({ONEDNN: "0"}, "False")])
@pytest.mark.slow
def test_onednn_is_on_unless_the_user_turns_it_off(asked, enabled):
    code = (
        f"import {ENGINE}; from tensorflow.python.util import _pywrap_util_port as port; "
        "print(port.IsMklEnabled())"
    )
    others = {name: value for name, value in os.environ.items() if name != ONEDNN}
    printed = subprocess.check_output([sys.executable, "-c", code], env=others | asked, text=True)
    assert printed.strip() == enabled
