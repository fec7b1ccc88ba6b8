"""Pretrained weights and their normalisation, fetched into the work folder."""

import json
import shutil
from functools import partial
from pathlib import Path

from oof.errors import OutfoldError
from oof.models.networks.registry import ARCHITECTURES, is_timm
from oof.models.networks.settings import TrainingSettings
from oof.store import Stage

VERSION = 1
CLASSIFIERS = ("fc.", "head.", "pre_logits.", "classifier.", "AuxLogits.")
NORMALISATION = "normalisation.json"


def weights_stage(settings: TrainingSettings) -> Stage:
    """A stage whose folder holds `normalisation.json`, and a `weights.*` file if there is one."""
    source, known = settings.weights, ARCHITECTURES.get(settings.network)
    if source == "imagenet" and known and known.hub:
        source = known.hub
    elif source == "imagenet" and is_timm(settings.network):
        source = _timm_repository(settings.network)
    fallback: dict[str, object] = {"mean": known.mean, "std": known.std} if known else {}
    if isinstance(source, Path):
        if not source.is_file():
            raise OutfoldError(f"{source}: no such weights file")
        fallback = stated_normalisation(source.with_name("config.json")) or fallback
    inputs = {"weights": source, "normalisation": fallback}
    whole = is_timm(settings.network)
    fetch = partial(_fetch, source=source, normalisation=fallback, whole=whole)
    inputs |= {"whole": True} if whole else {}
    return Stage("weights", f"weights for {settings.network}", VERSION, inputs, fetch)


def _timm_repository(network: str) -> str:
    """A name with a tag is its repository's. Only timm knows the tag that a bare name means."""
    if "." in network:
        return network
    from oof.models.networks.timm_engine.pretrained import pretrained_config

    repository = pretrained_config(network).hf_hub_id
    if not repository:
        raise OutfoldError(f'{network} has no weights on Hugging Face; set weights = "none"')
    return repository


def in_backbone(tensor: str) -> bool:
    return not tensor.startswith(CLASSIFIERS) and not tensor.endswith("num_batches_tracked")


def _fetch(out: Path, source: Path | str, normalisation: dict[str, object], whole: bool) -> None:
    if isinstance(source, str) and "/" in source:
        config, source = _download(source, "config.json"), _download(source, "model.safetensors")
        normalisation = stated_normalisation(config) or normalisation
    if isinstance(source, Path) and whole:
        shutil.copyfile(source, out / "weights.safetensors")
    elif isinstance(source, Path) and source.suffix == ".safetensors":
        _copy_backbone(source, out / "weights.safetensors")
    elif isinstance(source, Path):
        # Keras tells its formats apart by how the name ends.
        ending = ".weights.h5" if source.name.endswith(".weights.h5") else source.suffix
        shutil.copyfile(source, out / f"weights.local{ending}")
    (out / NORMALISATION).write_text(json.dumps(normalisation))


def _download(source: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository, _, revision = source.partition("@")
    # A copy on disk needs no network, and so no wait for one that is absent.
    if isinstance(kept := try_to_load_from_cache(repository, file, revision=revision or None), str):
        return Path(kept)
    try:
        return Path(hf_hub_download(repository, file, revision=revision or None))
    except Exception as error:  # the hub's own errors, and those of its HTTP client
        raise OutfoldError(
            f"cannot download {source} from Hugging Face ({type(error).__name__}); check the name "
            "and the connection, or set `weights` to a local copy of its model.safetensors"
        ) from error


def stated_normalisation(config: Path) -> dict[str, object]:
    try:
        described = json.loads(config.read_text())["pretrained_cfg"]
        return {"mean": described["mean"], "std": described["std"]}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _copy_backbone(source: Path, target: Path) -> None:
    """Leave the classifier behind: it is nine tenths of VGG."""
    from safetensors import SafetensorError, safe_open
    from safetensors.numpy import save_file

    try:
        with safe_open(source, "numpy") as file:
            names = filter(in_backbone, file.keys())
            tensors = {name: file.get_tensor(name) for name in names}
    except (SafetensorError, TypeError) as error:
        raise OutfoldError(
            f"{source}: cannot read these weights ({error}); fetch them again"
        ) from error
    save_file(tensors, target)
