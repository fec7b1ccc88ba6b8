"""One fold of one network: the frozen stage, the unfrozen stage, and the predictions."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from oof.arrays import Array
from oof.errors import OutfoldError
from oof.models.networks.blueprint import Blueprint
from oof.models.networks.features import Features
from oof.models.networks.heads import Head
from oof.models.networks.pixels import open_pixels
from oof.models.networks.saved import Card, snapshot_path
from oof.models.networks.settings import NetworkSettings

PROBE_VALUES = 2**25  # the frozen head is fitted on a sample of rows beyond this many features
CHUNK = 4096  # rows of features in memory at a time

log = logging.getLogger("outfold")


@dataclass(frozen=True)
class Fold:
    title: str
    settings: NetworkSettings
    head: Head
    inside: Array  # for each row of the truth, whether this fold trains on it
    y: Array  # of those rows alone, as are the groups
    groups: Array


def train_fold(out: Path, pixel_folder: Path, weights: Path, *shards: Path, fold: Fold) -> None:
    from oof.models.networks.engine.learner import fresh_learner
    from oof.models.networks.probe import deal, fit_probe
    from oof.models.networks.training import Rows, Training

    settings, head, pixels = fold.settings, fold.head, open_pixels(pixel_folder)
    known = Rows(np.flatnonzero(fold.inside), head.encode(fold.y), fold.groups)
    # Early stopping watches a tenth of the training rows, never the fold that is predicted.
    watched = (deal(known.groups, 10) == 0) & bool(settings.patience and settings.epochs)
    if watched.all():
        raise OutfoldError(f"{fold.title}: `patience` needs two or more groups to train on")
    train = known.where(~watched)
    unknown = np.r_[np.flatnonzero(~fold.inside), len(fold.inside) : len(pixels)]

    learner = fresh_learner(Blueprint.read(settings, pixel_folder, weights), head, settings)
    history: dict[str, object] = {}
    if settings.pretrained:
        features = Features(shards)
        share = PROBE_VALUES / sum(features.widths) / len(train.rows)
        sample = train.where(np.random.default_rng(0).random(len(train.rows)) < share)
        probe = fit_probe(
            features.take(sample.rows), features.widths, sample.y, head.target, sample.groups
        )
        learner.start_from(probe)
        if np.isfinite(probe.held_out_loss):
            history["frozen_loss"] = probe.held_out_loss
            log.info(f"{fold.title}: frozen head, loss {probe.held_out_loss:.4f}")

    if settings.epochs:
        training = Training(
            out, fold.title, learner, settings, head, pixels, train, known.where(watched)
        )
        history["epochs"] = training.run()
        logits = training.snapshot_logits(unknown)
    else:
        learner.save(snapshot_path(out, 0))
        chunks = np.split(unknown, range(CHUNK, len(unknown), CHUNK))
        logits = [np.concatenate([probe.logits(features.take(rows)) for rows in chunks])]

    predictions = np.mean([head.decode(each) for each in logits], axis=0)
    if not np.isfinite(predictions).all():
        raise OutfoldError(f"{fold.title}: predictions are not finite; lower learning_rate")
    own_rows = int((~fold.inside).sum())
    np.save(out / "oof.npy", predictions[:own_rows])
    np.save(out / "test.npy", predictions[own_rows:])
    (out / "history.json").write_text(json.dumps(history, indent=1))
    Card.describe(settings, head, pixels.shape[3], len(logits)).write(out)
    for leftover in [*out.glob("checkpoint*"), *out.glob(".*")]:
        leftover.unlink()
