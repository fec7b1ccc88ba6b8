"""One fit of one network: the frozen stage, and then the unfrozen stage."""

import logging
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from oof.models.networks.features import FrozenFeatures
from oof.models.networks.heads import Head, head_for
from oof.models.networks.pixels import Pixels
from oof.models.networks.probe import Probe, fit_probe
from oof.models.networks.saved import PROBE, Card
from oof.models.networks.settings import NetworkSettings
from oof.models.networks.spec import BackboneSpec
from oof.models.networks.training import HeadTraining, Rows, close_fold
from oof.models.samples import TrainingSet

PROBE_VALUES = 2**25  # the frozen head is fitted on a sample of rows beyond this many features
FEW_ROWS = 1000  # up to here the frozen network counts as much as the trained one

log = logging.getLogger("outfold")


def fit_network(out: Path, settings: NetworkSettings, training: TrainingSet) -> None:
    name, samples, truth = training.name, training.samples, training.truth
    columns = [
        n for n, label in enumerate(truth.labels) if label in (settings.exclusive or [label])
    ]
    y, labels = truth.y[:, columns], tuple(truth.labels[column] for column in columns)
    head = head_for(labels, truth.target, y, specialist=bool(settings.exclusive))
    known = Rows(samples.positions, head.encode(y), training.groups)
    train, watched = known.split_for_early_stopping(name, settings)
    spec = BackboneSpec.read(settings, samples.folder("statistics"), samples.folder("weights"))
    history: dict[str, object] = {}

    probe = None
    if settings.pretrained:
        probe = _fit_head(head, FrozenFeatures(samples.prepared["features"]), train)
        probe.save(out / PROBE)
        if np.isfinite(probe.held_out_loss):
            history["frozen_loss"] = probe.held_out_loss
            log.info(f"{name}: frozen head, loss {probe.held_out_loss:.4f}")
    if settings.epochs:
        from oof.models.networks.engine.learner import HeadLearner, fresh

        learner = fresh(HeadLearner, spec, head.outputs, head.target.activation, settings)
        if probe:
            learner.start_from(probe)
        pixels = Pixels(samples.prepared["pixels"])
        history["epochs"] = HeadTraining(
            out, name, learner, settings, pixels, train, watched, head
        ).run()

    share = frozen_share(settings, len(y))
    Card.describe(settings, head, spec.shape[2], share).write(out)
    close_fold(out, history)


def frozen_share(settings: NetworkSettings, rows: int) -> float:
    """The frozen network's weight in the predictions. On few rows it offsets overfitting."""
    if not (settings.epochs and settings.pretrained):
        return float(settings.pretrained)
    if settings.frozen_share is not None:
        return settings.frozen_share
    return 0.5 * min(FEW_ROWS / rows, 1) if rows < 5 * FEW_ROWS else 0.0


def _fit_head(head: Head, features: FrozenFeatures, train: Rows) -> Probe:
    affordable = PROBE_VALUES // sum(features.widths)
    sample = train.where(np.random.default_rng(0).permutation(len(train.rows)) < affordable)
    x = features.take(sample.rows)
    import scipy.optimize  # noqa: F401  its own BLAS must be loaded to be limited

    # NumPy's and SciPy's threads would spin against each other between the many small products.
    with threadpool_limits(1):
        return fit_probe(x, features.widths, sample.y, head.target, sample.groups)
