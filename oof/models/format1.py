"""Finding the networks that work folder format 1 holds, so that none is trained again.

That format kept a fold's fit with its predictions, under a key that held the test images too.
The keys are rebuilt here as it made them, and the store moves what it finds to today's key.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oof import plugins
from oof.data.tiff import misread_by_release
from oof.folds.splits import TRAIN_ONLY, Split
from oof.models.base import TrainedModel
from oof.models.networks import Network
from oof.models.networks.heads import columns_covered, head_for
from oof.models.networks.registry import ARCHITECTURES, KERAS, is_users
from oof.models.networks.settings import TrainingSettings
from oof.models.networks.weights import stated_normalisation
from oof.models.samples import Problem
from oof.models.unet import Unet
from oof.store import Store, digest
from oof.store.stage import stage_key

FOLDER = "networks"
BACKBONE = {"network", "mean", "std", "tta", "precision"}
TRAINING = BACKBONE | {
    *("augment", "crop", "epochs", "batch_size", "learning_rate", "weight_decay", "schedule"),
    *("cycles", "patience", "freeze", "batch_norm", "seed", "loss"),
}
CLASSIFIER = TRAINING | {"beta", "gamma", "frozen_share"}
UNET = TRAINING | {
    *("size", "bands", "fit", "zoom", "depth", "width", "convolutions", "dilation", "dropout"),
    *("classifier", "shift", "tilt", "brightness", "then"),
}
KEYED_ELSEWHERE = {"weights", "size", "bands", "exclusive", "folds", "refit"}
HEAD = ("labels", "kind", "specialist", "offset", "scale")


def released_fit_keys(
    model: TrainedModel, problem: Problem, split: Split, store: Store
) -> tuple[str, ...]:
    """Each as `kind/key`: one for today's test images, and one for each earlier set of them."""
    if not (store.root / FOLDER).is_dir() or not isinstance(model, Network | Unet):
        return ()
    released = KEYED_ELSEWHERE | (UNET if isinstance(model, Unet) else CLASSIFIER)
    newer_keys = model.model_dump(exclude=released, exclude_defaults=True, warnings=False)
    if newer_keys or TRAIN_ONLY in problem.folds or problem.truth.cell_weights is not None:
        return ()
    if problem.truth.transform or len(problem.train) != len(problem.folds):
        return ()
    if any(map(misread_by_release, problem.train.images)):
        return ()

    inside, truth = split.train, problem.truth
    groups = np.arange(len(inside)) if problem.groups is None else problem.groups
    backbone = {"method": 1, "code": _code(model)} | model.model_dump(include=BACKBONE)
    inputs = backbone | {"folds": inside, "groups": groups[inside]}
    if isinstance(model, Unet):
        assert truth.masks
        inputs |= model.model_dump(include=UNET) | {"labels": truth.masks.take(inside).codes}
    else:
        columns = columns_covered("", model, truth)
        y, labels = truth.y[inside][:, columns], tuple(truth.labels[c] for c in columns)
        head = head_for(labels, truth.target, y, specialist=bool(model.exclusive))
        inputs |= model.model_dump(include=CLASSIFIER) if model.epochs else {}
        inputs |= {"head": {name: getattr(head, name) for name in HEAD}, "labels": y}

    keys = []
    for pixels, count in _pixel_stages(model, problem, store):
        needs = [pixels, _weights_key(model)]
        if isinstance(model, Network) and model.pretrained:
            shards = 1 if count < 512 else 4 if count < 8192 else 16
            bounds = [(count * n // shards, count * (n + 1) // shards) for n in range(shards)]
            needs += [_key("features", backbone | {"rows": rows}, needs) for rows in bounds]
        keys.append(f"{FOLDER}/{_key(FOLDER, inputs, needs)}")
    return tuple(dict.fromkeys(keys))


def _pixel_stages(
    model: TrainingSettings, problem: Problem, store: Store
) -> Iterator[tuple[str, int]]:
    """The key of each stage of these training images, and its number of images."""
    inputs: dict[str, Any] = {"size": model.size, "bands": model.bands, "method": 1}
    inputs |= vars(model.canvas) if isinstance(model, Unet) else {}
    inputs["images"] = store.digest_files(problem.train.images)
    test = dict(zip(problem.test.ids, problem.test.images, strict=True))
    today = store.digest_files([test[id_] for id_ in problem.test_ids])
    yield _key("pixels", inputs | {"test images": today}), len(problem.train) + len(test)
    for folder, stored in store.manifests("pixels").items():
        same = all(stored["inputs"].get(name) == digest(value) for name, value in inputs.items())
        if same and "test images" in stored["inputs"] and (folder / "pixels.npy").exists():
            yield folder.name, len(np.load(folder / "pixels.npy", mmap_mode="r"))


def _weights_key(model: TrainingSettings) -> str:
    source, known = model.weights, ARCHITECTURES.get(model.network)
    if source == "imagenet" and known and known.hub:
        source = known.hub
    normalisation: dict[str, object] = {"mean": known.mean, "std": known.std} if known else {}
    if isinstance(source, Path):
        normalisation = stated_normalisation(source.with_name("config.json")) or normalisation
    return _key("weights", {"weights": source, "normalisation": normalisation})


def _code(model: TrainingSettings) -> str | None:
    if model.network.startswith(KERAS):
        return "method 2"
    return (
        plugins.source_digest(model.network, as_released=True) if is_users(model.network) else None
    )


def _key(kind: str, inputs: Mapping[str, object], needs: Sequence[str] = ()) -> str:
    keys = {name: digest(value) for name, value in inputs.items()}
    return stage_key(kind, keys | {"earlier stages": digest(list(needs))})
