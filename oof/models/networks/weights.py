"""Pretrained weights and their normalisation, fetched into the work folder."""

import json
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

from oof.errors import OutfoldError
from oof.models.networks import hub
from oof.models.networks.registry import ARCHITECTURES, is_timm
from oof.models.networks.settings import TrainingSettings
from oof.store import Stage, Store
from oof.store.atomic import read_json
from oof.store.stage import stage_key

VERSION = 1
CLASSIFIERS = ("fc.", "head.", "pre_logits.", "classifier.", "AuxLogits.")
NORMALISATION, SOURCE = "normalisation.json", "source.json"


def weights_stage(settings: TrainingSettings, store: Store | None = None) -> Stage:
    """A stage whose folder holds `normalisation.json`, and a `weights.*` file if there is one.

    Hub weights are keyed by their commit: that of this machine's copy, or else of the work
    folder's, or else the hub's newest.
    """
    source, whole = _source(settings), is_timm(settings.network)
    known = ARCHITECTURES.get(settings.network)
    fallback: dict[str, object] = {"mean": known.mean, "std": known.std} if known else {}
    if isinstance(source, Path):
        if not source.is_file():
            raise OutfoldError(f"{source}: no such weights file")
        fallback = stated_normalisation(source.with_name(hub.CONFIG)) or fallback
    inputs = {"weights": source, "normalisation": fallback} | ({"whole": True} if whole else {})
    timms_own = whole and settings.weights == "imagenet"
    if whole and not timms_own:  # these bring their own normalisation
        inputs["named"] = True
    fetch = partial(_fetch, source=source, normalisation=fallback, whole=whole, timms_own=timms_own)
    by_name = Stage("weights", f"weights for {settings.network}", VERSION, inputs, fetch)
    if isinstance(source, Path) or "/" not in source:
        return by_name

    # Format 1 knew no commits. Its copy stays in use, since networks were trained from it.
    unversioned = {name: key for name, key in by_name.input_keys.items() if name != "method"}
    by_name = replace(by_name, former_keys=(f"weights/{stage_key('weights', unversioned)}",))
    if store and store.folder(by_name).exists():
        return by_name
    try:
        commit = hub.cached_commit(source) or _stored_commit(source, store)
        commit = commit or hub.current_commit(source)
    except OutfoldError as error:  # only a command that needs the weights fails
        return replace(by_name, make=partial(_fail, settings.network, error))
    fetch = partial(fetch, commit=commit)
    return replace(by_name, inputs=inputs | {"commit": commit}, make=fetch, former_keys=())


def in_backbone(tensor: str) -> bool:
    return not tensor.startswith(CLASSIFIERS) and not tensor.endswith("num_batches_tracked")


def stated_normalisation(config: Path) -> dict[str, object]:
    try:
        described = json.loads(config.read_text())["pretrained_cfg"]
        return {"mean": described["mean"], "std": described["std"]}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _source(settings: TrainingSettings) -> Path | str:
    network, known = settings.network, ARCHITECTURES.get(settings.network)
    if settings.weights != "imagenet":
        return settings.weights
    if not is_timm(network):
        return known.hub if known and known.hub else settings.weights
    if "." in network:  # a name with its tag is its repository's
        return network
    from oof.models.networks.timm_engine.pretrained import pretrained_config

    if repository := pretrained_config(network).hf_hub_id:
        return repository
    raise OutfoldError(f'{network} has no weights on Hugging Face; set weights = "none"')


def _stored_commit(source: str, store: Store | None) -> str | None:
    """Of the newest copy in the work folder."""
    notes = store.root.glob(f"weights/*/{SOURCE}") if store else ()
    found = map(read_json, sorted(notes, key=lambda note: -note.stat().st_mtime))
    return next((note["commit"] for note in found if note.get("source") == source), None)


def _fail(network: str, error: OutfoldError, out: Path) -> None:
    if is_timm(network):
        from oof.models.networks.timm_engine.pretrained import pretrained_config

        pretrained_config(network)  # for a misspelt name, this suggests the right one
    raise error


def _fetch(
    out: Path,
    source: Path | str,
    normalisation: dict[str, object],
    whole: bool,
    timms_own: bool,
    commit: str | None = None,
) -> None:
    if isinstance(source, str) and "/" in source:
        pinned = f"{source.partition('@')[0]}@{commit}" if commit else source
        if commit:
            (out / SOURCE).write_text(json.dumps({"source": source, "commit": commit}))
        if not timms_own:  # timm knows their normalisation, and caches no config.json for them
            normalisation = stated_normalisation(hub.download(pinned, hub.CONFIG)) or normalisation
        source = hub.download(pinned, hub.WEIGHTS)
    if isinstance(source, Path) and whole:
        shutil.copyfile(source, out / "weights.safetensors")
    elif isinstance(source, Path) and source.suffix == ".safetensors":
        _copy_backbone(source, out / "weights.safetensors")
    elif isinstance(source, Path):
        # Keras tells its formats apart by how the name ends.
        ending = ".weights.h5" if source.name.endswith(".weights.h5") else source.suffix
        shutil.copyfile(source, out / f"weights.local{ending}")
    (out / NORMALISATION).write_text(json.dumps(normalisation))


def _copy_backbone(source: Path, target: Path) -> None:
    """Leave the classifier behind: it is nine tenths of VGG."""
    from safetensors import SafetensorError, safe_open
    from safetensors.numpy import save

    try:
        with safe_open(source, "numpy") as file:
            names = filter(in_backbone, file.keys())
            tensors = {name: file.get_tensor(name) for name in names}
    except (SafetensorError, TypeError) as error:
        raise OutfoldError(
            f"{source}: cannot read these weights ({error}); fetch them again"
        ) from error
    target.write_bytes(save(tensors))
