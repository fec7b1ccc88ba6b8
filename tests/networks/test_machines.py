"""GPUs and the hub, both stood in for."""

import json
import logging
import shutil

import huggingface_hub
import pytest
from huggingface_hub import constants, errors

from oof import devices
from oof.errors import OutfoldError
from oof.models.networks import Network, hardware, hub
from oof.models.networks.engines import engine_for
from oof.models.networks.weights import weights_stage

RESNET = Network(network="resnet18")


@pytest.fixture
def hub_cache(tmp_path, monkeypatch, local_weights):
    """An offline hub cache. The function returned moves its copy of ResNet-18 to a commit."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    repository = tmp_path / "hub/models--timm--resnet18.a1_in1k"

    def move_to(commit):
        shutil.copytree(local_weights.parent, repository / "snapshots" / commit)
        (repository / "refs").mkdir(exist_ok=True)
        (repository / "refs/main").write_text(commit)

    return move_to


def test_hub_weights_are_keyed_by_commit_even_offline(bench, hub_cache, tmp_path):
    hub_cache("a" * 40)
    first = weights_stage(RESNET, bench.store)
    hub_cache("b" * 40)
    second = weights_stage(RESNET, bench.store)
    assert first.key != second.key
    assert json.loads((bench.build(second) / "source.json").read_text())["commit"] == "b" * 40
    shutil.rmtree(tmp_path / "hub")
    assert weights_stage(RESNET, bench.store).key == second.key


def test_weights_of_format_1_stay_in_use(bench, hub_cache):
    from oof.models.format1 import _weights_key

    (released := bench.store.root / "weights" / _weights_key(RESNET)).mkdir(parents=True)
    hub_cache("a" * 40)
    stage = weights_stage(RESNET, bench.store)
    assert bench.store.folder(stage) == released
    bench.store.migrate(stage)
    hub_cache("b" * 40)
    assert weights_stage(RESNET, bench.store).key == stage.key


def test_weights_that_timm_itself_cached_serve_offline(bench, hub_cache, tmp_path):
    pytest.importorskip("timm")
    hub_cache("a" * 40)
    next((tmp_path / "hub").rglob("config.json")).unlink()
    stage = weights_stage(Network(network="timm/resnet18.a1_in1k"), bench.store)
    assert (bench.build(stage) / "weights.safetensors").exists()


def test_weights_out_of_reach_fail_only_when_they_are_needed(bench, hub_cache):
    stage = weights_stage(RESNET, bench.store)
    with pytest.raises(hub.HubUnreachable, match=r"cannot download timm/resnet18\.a1_in1k"):
        bench.build(stage)


def test_a_name_that_the_hub_lacks_is_no_lost_connection(monkeypatch):
    def absent(*_, **__):
        kind = errors.RepositoryNotFoundError
        raise kind.__new__(kind)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", absent)
    with pytest.raises(OutfoldError, match="check the name") as raised:
        hub.download("timm/absent", "config.json")
    assert not isinstance(raised.value, hub.HubUnreachable)


def test_training_stops_beside_a_gpu_that_it_cannot_use(bench, either, monkeypatch):
    monkeypatch.setattr(devices, "installed_gpus", lambda: ["GPU-1"])
    module = "timm_engine.device" if "timm" in either["network"] else "keras_engine.precision"
    monkeypatch.setattr(f"oof.models.networks.{module}.gpu_name", lambda: None)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with pytest.raises(OutfoldError, match=r"has a GPU that .* cannot use"):
        bench.fold(**either)
    assert not list(bench.store.root.glob("features/*/features.npy"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert (bench.fold(**either) / "history.json").exists()


@pytest.mark.parametrize(
    ("gpu", "native", "line"),
    [("T4", True, "T4 in float16"), (None, True, "CPU in bfloat16"), (None, False, "in float32")],
)
def test_a_worker_logs_its_device_and_precision(gpu, native, line, monkeypatch, caplog):
    monkeypatch.setattr(devices, "cpu_has_bfloat16", lambda: native)
    monkeypatch.setattr(logging.getLogger("outfold"), "propagate", True)
    with caplog.at_level(logging.INFO, "outfold"):
        assert line.endswith(hardware.choose_precision("auto", "An engine", gpu))
    assert line in caplog.text


def test_a_lack_of_memory_names_the_batch_size(bench, either, monkeypatch):
    def full(*_):
        if "timm" in either["network"]:
            raise pytest.importorskip("torch").cuda.OutOfMemoryError
        raise pytest.importorskip("tensorflow").errors.ResourceExhaustedError(None, None, "OOM")

    monkeypatch.setattr(engine_for(either["network"]), "new_trainer", full)
    with pytest.raises(OutfoldError, match=r"lower `batch_size` \(now 16\)"):
        bench.fold(**either)


@pytest.mark.parametrize(
    "words",
    [
        "CUDA error: out of memory",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "DefaultCPUAllocator: can't allocate memory: you tried to allocate 9 bytes",
    ],
)
def test_a_lack_of_memory_is_known_by_its_words_too(words):
    with pytest.raises(OutfoldError, match="batch_size"), hardware.naming_batch_size("net", 8):
        raise RuntimeError(words)


def test_timms_own_weights_and_the_same_by_name_are_kept_apart(bench, hub_cache):
    """Only the second have their normalisation stored, which another tag's network needs."""
    hub_cache("a" * 40)
    own = Network(network="timm/resnet18.a1_in1k")
    named = Network(network="timm/resnet18.tv_in1k", weights="timm/resnet18.a1_in1k")
    assert weights_stage(own, bench.store).key != weights_stage(named, bench.store).key
