"""timm's models: their features, the cache of their frozen layers, and what a snapshot holds."""

import subprocess
import sys

import numpy as np
import pytest
import tifffile
from safetensors.numpy import load_file
from sklearn.metrics import roc_auc_score

from oof.errors import OutfoldError
from oof.models.networks.spec import BackboneSpec

timm, torch = pytest.importorskip("timm"), pytest.importorskip("torch")

from oof.models.networks.timm_engine import classifier  # noqa: E402
from oof.models.networks.timm_engine.halves import Halves  # noqa: E402

TINY = ["test_vit", "test_resnet", "test_convnext", "test_efficientnet"]
OTHERS = ["test_nfnet", "test_mambaout", "swin_tiny_patch4_window7_224", "densenet121", "vgg11"]


def spec_of(name, size=64, weights=None):
    shape = (size, size, 3)
    return BackboneSpec(f"timm/{name}", None, shape, True, weights, *[None] * 3, "float32", 0)


@pytest.mark.parametrize("name", TINY)
def test_the_last_features_are_timms_own(name, random_timm):
    file = random_timm(name)["weights"]
    model = timm.create_model(name, checkpoint_path=file).eval()
    config, x = model.pretrained_cfg, np.random.default_rng(0).random((2, 160, 160, 3), "f")
    normalised = torch.tensor((x - config["mean"]) / config["std"]).float().permute(0, 3, 1, 2)
    expected = model.forward_head(model.forward_features(normalised), pre_logits=True).detach()
    run, widths = classifier.frozen_backbone(spec_of(name, 160, file), 0)
    assert np.allclose(run(x)[:, -widths[-1] :][:, : expected.shape[1]], expected, atol=1e-4)


@pytest.mark.parametrize(
    "name", [*TINY, *(pytest.param(n, marks=pytest.mark.slow) for n in OTHERS)]
)
def test_the_two_halves_make_the_whole_model(name):
    network, x = classifier.Classifier(spec_of(name), 4, 1), torch.rand(3, 64, 64, 3)
    halves, whole = network.halves, network.backbone(x)
    assert halves.separable
    assert (halves.back(halves.front(x)) - whole).norm() < 5e-3 * whole.norm()


@pytest.mark.parametrize("lack", ["disk", "cut"])
@pytest.mark.slow
def test_training_without_the_cache_gives_the_same(bench, random_timm, monkeypatch, lack):
    settings = random_timm("test_resnet") | {"augment": "vflip", "tta": "hflip", "frozen_share": 0}
    cached = bench.oof(**settings)
    assert list(bench.store.root.glob("features/*/activations.npy"))
    if lack == "disk":
        monkeypatch.setattr("oof.models.networks.features.DISK_SHARE", 1e-12)
    else:
        monkeypatch.setattr(Halves, "_reproduces", lambda _: False)
        settings |= {"seed": 0, "precision": "float32"}  # so that no built network is used again
    assert np.allclose(bench.elsewhere().oof(**settings), cached, atol=0.02)
    assert not list(bench.elsewhere().store.root.glob("features/*/activations.npy"))


def test_frozen_layers_see_each_image_and_view_once_for_all_folds(bench, random_timm, monkeypatch):
    front, seen = Halves.front, []
    monkeypatch.setattr(Halves, "front", lambda self, x: seen.append(len(x)) or front(self, x))
    plan = bench.plan(**random_timm("test_resnet"))
    for stage in (plan.oof, plan.test):
        bench.build(stage)
    checks = 2  # the size of the batch on which each new network proves its cut
    assert sum(count for count in seen if count > checks) == 2 * (120 + 8)  # 5 fill a batch of 8


def test_a_snapshot_holds_only_what_was_trained(bench, random_timm):
    def blocks(**keys):
        folder = bench.fold(**random_timm("test_resnet") | keys, frozen_share=0)
        names = load_file(folder / "snapshot-0.safetensors")
        return {name.split(".")[2] for name in names if name.startswith("backbone")}

    assert blocks() == {"layer4"}
    assert blocks(freeze=3) == {"layer3", "layer4"}
    assert blocks(freeze=5) == set()


def test_a_model_learns_from_scratch(bench):
    oof = bench.oof(network="timm/test_resnet", weights="none", epochs=6)
    assert roc_auc_score(bench.truth(), oof) > 0.95


def test_a_fourth_band_of_16_bits_is_seen(bench, random_timm, tmp_path):
    rng, y = np.random.default_rng(0), bench.problem.truth.y[:, :1]
    paths = [tmp_path / f"{row}.tif" for row in range(len(y))]
    for path, label in zip(paths, y[:, 0], strict=True):
        picture = 5130 + rng.integers(0, 40, (16, 16, 4)) + [0, 0, 0, 60 * label]
        tifffile.imwrite(path, picture.astype(np.uint16), photometric="rgb")
    bench = bench.relabelled(y, "binary").with_images(paths)
    assert roc_auc_score(bench.truth(), bench.oof(**random_timm("test_resnet"))) > 0.99


def test_weights_of_another_model_are_refused(bench, random_timm):
    other = {"weights": random_timm("test_efficientnet")["weights"]}
    with pytest.raises(OutfoldError, match="`weights`"):
        bench.fold(**random_timm("test_resnet") | other)


def test_a_misspelt_name_gets_a_suggestion(bench):
    with pytest.raises(OutfoldError, match="did you mean 'timm/resnet18'"):
        bench.fold(network="timm/resnett18")


@pytest.mark.slow
def test_a_timm_network_never_imports_tensorflow():
    code = (
        "import sys, oof.models.registry, oof.models.networks.engines as engines;"
        "engines.engine_for('timm/test_vit'); print(*{'keras', 'tensorflow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


def test_features_that_overflow_are_not_kept(bench, random_timm):
    settings = random_timm("test_resnet") | {"mean": 0, "std": 1e-9, "precision": "float16"}
    with pytest.raises(OutfoldError, match="not finite; set precision"):
        bench.fold(**settings | {"epochs": 0})
    assert not list(bench.store.root.glob("features/*/features.npy"))


def test_a_failed_write_of_a_snapshot_is_an_os_error(bench, random_timm, monkeypatch):
    save = classifier.TimmTrainer.save
    monkeypatch.setattr(classifier.TimmTrainer, "save", lambda t, path: save(t, path / "no/file"))
    with pytest.raises(FileNotFoundError):
        bench.fold(**random_timm("test_resnet") | {"epochs": 1})
