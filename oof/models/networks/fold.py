"""One fit of one network: the frozen stage, and then the fine-tuning."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from oof.models.networks.batches import Batch, TrainingRows, training_batches
from oof.models.networks.engines import engine_for
from oof.models.networks.features import FrozenFeatures, NetworkInputs
from oof.models.networks.heads import Head, columns_covered, head_for
from oof.models.networks.probe import LinearProblem, Probe, fit_probe
from oof.models.networks.saved import PROBE, SavedNetwork
from oof.models.networks.settings import NetworkSettings
from oof.models.networks.spec import BackboneSpec
from oof.models.networks.training import Training, close_fold
from oof.models.samples import TrainingSet

PROBE_VALUES = 2**25  # the frozen head is fitted on a sample of rows beyond this many features
FEW_ROWS = 1000  # up to here the frozen network counts as much as the trained one

log = logging.getLogger("outfold")


@dataclass(frozen=True)
class ClassifierTraining(Training):
    settings: NetworkSettings
    head: Head
    inputs: NetworkInputs

    def batches(self, epoch: int) -> Iterator[Batch]:
        cached = self.inputs.cached and not self.settings.changes_pixels
        activations = self.inputs.activations if cached else None
        rows = replace(self.train, y=self.head.smoothed(self.train.y, self.settings))
        return training_batches(self.pixels, rows, self.settings, epoch, activations)

    def validation_loss(self) -> float:
        rows, target, run = self.validation, self.head.target, self.trainer.predict
        logits = self.inputs.logits(run, rows.positions, "none", self.settings.batch_size)
        return float(target.loss(rows.y, target.activate(logits), rows.weights).mean())


def fit_network(out: Path, settings: NetworkSettings, training: TrainingSet) -> None:
    name, samples, truth = training.name, training.samples, training.truth
    if not truth.target.probabilistic and "crop" not in settings.model_fields_set:
        settings = settings.model_copy(update={"crop": 1.0})  # a crop changes sizes and counts
    columns, weights = columns_covered(name, settings, truth), truth.cell_weights
    y, labels = truth.y[:, columns], tuple(truth.labels[column] for column in columns)
    weights = None if weights is None else weights[:, columns]
    head = head_for(labels, truth.target, y, bool(settings.exclusive), weights)
    rows = TrainingRows(samples.positions, *head.encode(y, weights), training.groups)
    train, validation = rows.split_for_early_stopping(name, settings)
    spec = BackboneSpec.of(settings, samples)
    history: dict[str, object] = {}

    probe = None
    if settings.pretrained:
        probe = _fit_head(head, FrozenFeatures(samples.prepared["features"]), train)
        probe.save(out / PROBE)
        if np.isfinite(probe.held_out_loss):
            history["frozen_loss"] = probe.held_out_loss
            log.info(f"{name}: frozen head, loss {probe.held_out_loss:.4f}")
    if settings.epochs:
        engine = engine_for(settings.network)
        engine.require_gpu_if_any()
        trainer = engine.new_trainer(spec, head, settings, probe)
        inputs = NetworkInputs(samples, settings, spec.shape[2])
        history["epochs"] = ClassifierTraining(
            out, name, trainer, settings, inputs.pixels, train, validation, head, inputs
        ).run()

    share = frozen_share(settings, len(y))
    SavedNetwork.describe(settings, head, spec.shape[2], share).write(out)
    close_fold(out, history)


def frozen_share(settings: NetworkSettings, rows: int) -> float:
    """The frozen network's weight in the predictions. On few rows it offsets overfitting."""
    if not (settings.epochs and settings.pretrained):
        return float(settings.pretrained)
    if settings.frozen_share is not None:
        return settings.frozen_share
    return 0.5 * min(FEW_ROWS / rows, 1) if rows < 5 * FEW_ROWS else 0.0


def _fit_head(head: Head, features: FrozenFeatures, train: TrainingRows) -> Probe:
    affordable = PROBE_VALUES // sum(features.widths)
    sample = train.where(np.random.default_rng(0).permutation(len(train)) < affordable)
    problem = LinearProblem(features.take(sample.positions), sample.y, sample.weights, head.target)
    return fit_probe(problem, features.widths, sample.groups)
