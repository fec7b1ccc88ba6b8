"""One fold of one network: the frozen stage, the unfrozen stage, and the predictions."""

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
from oof.models.networks.probe import Probe, fit_probe
from oof.models.networks.saved import Card, snapshot_path
from oof.models.networks.settings import NetworkSettings
from oof.models.networks.training import HeadTraining, Rows, close_fold

PROBE_VALUES = 2**25  # the frozen head is fitted on a sample of rows beyond this many features
CHUNK = 4096  # rows of features in memory at a time
FEW_ROWS = 1000  # up to here the frozen network counts as much as the trained one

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
    from oof.models.networks.engine.learner import HeadLearner, fresh

    settings, head, pixels = fold.settings, fold.head, open_pixels(pixel_folder)
    known = Rows(np.flatnonzero(fold.inside), head.encode(fold.y), fold.groups)
    train, watched = known.split_for_early_stopping(fold.title, settings)
    unknown = np.r_[np.flatnonzero(~fold.inside), len(fold.inside) : len(pixels)]
    blueprint = Blueprint.read(settings, pixel_folder, weights)
    learner = fresh(HeadLearner, blueprint, head.outputs, head.target.activation, settings)
    share = frozen_share(settings, len(fold.y))
    cycles = settings.cycles if settings.epochs else 0
    history: dict[str, object] = {}
    logits: list[Array] = []

    if settings.pretrained:
        features = Features(shards)
        probe = _fit_head(fold, features, train)
        learner.start_from(probe)
        if np.isfinite(probe.held_out_loss):
            history["frozen_loss"] = probe.held_out_loss
            log.info(f"{fold.title}: frozen head, loss {probe.held_out_loss:.4f}")
        if share:
            learner.save(snapshot_path(out, cycles))
            chunks = np.split(unknown, range(CHUNK, len(unknown), CHUNK))
            logits = [np.concatenate([probe.logits(features.take(rows)) for rows in chunks])]
    if settings.epochs:
        training = HeadTraining(out, fold.title, learner, settings, pixels, train, watched, head)
        history["epochs"] = training.run()
        logits = training.snapshot_logits(unknown) + logits

    shares = [(1 - share) / cycles for _ in range(cycles)] + ([share] if share else [])
    card = Card.describe(settings, head, pixels.shape[3], shares)
    predictions = card.combine(logits)
    if not np.isfinite(predictions).all():
        raise OutfoldError(f"{fold.title}: predictions are not finite; lower learning_rate")
    own_rows = int((~fold.inside).sum())
    np.save(out / "oof.npy", predictions[:own_rows])
    np.save(out / "test.npy", predictions[own_rows:])
    card.write(out)
    close_fold(out, history)


def frozen_share(settings: NetworkSettings, rows: int) -> float:
    """The frozen network's weight in the predictions. On few rows it offsets overfitting."""
    if not (settings.epochs and settings.pretrained):
        return float(settings.pretrained)
    if settings.frozen_share is not None:
        return settings.frozen_share
    return 0.5 * min(FEW_ROWS / rows, 1) if rows < 5 * FEW_ROWS else 0.0


def _fit_head(fold: Fold, features: Features, train: Rows) -> Probe:
    affordable = PROBE_VALUES // sum(features.widths)
    sample = train.where(np.random.default_rng(0).permutation(len(train.rows)) < affordable)
    x = features.take(sample.rows)
    return fit_probe(x, features.widths, sample.y, fold.head.target, sample.groups)
