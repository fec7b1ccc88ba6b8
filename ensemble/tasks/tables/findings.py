"""Findings for tasks with a row of numbers per image."""

import logging
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

import numpy as np

from ensemble.decisions.global_cut import CUTS, sums_at_cuts
from ensemble.decisions.rules import splits
from ensemble.report.findings import MISTAKES, THUMBNAIL, Curve, Findings, Mistake, drop_costs
from ensemble.stacking.basis import Basis
from ensemble.stacking.inputs import Inputs
from ensemble.stacking.stack import blended
from ensemble.tasks.tables.job import TableJob
from oof.arrays import Array
from oof.data.images import find_images
from oof.data.images_decode import read_image, to_colour_bytes
from oof.data.names import pick
from oof.errors import OutfoldError
from oof.metrics import Counted, FBeta, Resampler, Scores
from oof.metrics.ranking import Auc

SAMPLE_CELLS = 50_000
DROP_CELLS = 100_000  # the blend is refitted per table and fold, so on a sample
MOST_DROPS, MOST_CURVES = 16, 7
log = logging.getLogger("outfold")


def findings(job: TableJob) -> Findings:
    shared, names = job.shared, list(job.shared.status)
    y, labels, values = shared.truth.y, shared.truth.labels, job.train.values
    chosen = job.candidates()[job.board().chosen.name]
    some = slice(None, None, -(-y.size // SAMPLE_CELLS))
    with np.load(job.folder("stack") / "model" / "blend.npz") as saved:
        weights = Basis(**saved).table_weights
    tests = job.test.values if job.data.is_predictable else values[:0]
    parts, parts_title = _by_label(job, chosen)
    return Findings(
        errors={name: (p[some] - y[some]).ravel() for name, p in zip(names, values, strict=True)},
        weights=dict(zip(names, weights.tolist(), strict=False)),
        drop_costs=_drop_costs(job, weights),
        parts=dict(zip(labels, parts, strict=True)),
        parts_title=parts_title,
        thresholds=_threshold_curves(job, chosen),
        thresholds_title=f"{job.goal.name} as one threshold moves, the others held at the best",
        calibration=Curve(chosen[some].ravel(), y[some].ravel()),
        mistakes=_mistakes(job, chosen),
        shift={
            n: (p[some].ravel(), t[some].ravel())
            for n, p, t in zip(names, values, tests, strict=False)
        },
    )


def blend_weights(job: TableJob) -> dict[str, float]:
    return job.predictor("blend").table_weights


def oof_columns(job: TableJob) -> dict[str, Array]:
    chosen = job.candidates()[job.board().chosen.name]
    return dict(zip(job.shared.truth.labels, chosen.T, strict=True))


def _drop_costs(job: TableJob, weights: Array) -> dict[str, tuple[float, float]]:
    """Of the heaviest tables."""
    shared, target = job.shared, job.data.truth.target
    kept = np.sort(np.argsort(-weights, kind="stable")[:MOST_DROPS])
    affordable = DROP_CELLS // len(job.data.truth.labels) + 500
    rows = np.random.default_rng(0).permutation(len(shared.folds))[:affordable]
    y, folds, sample = shared.truth.y[rows], shared.folds[rows], job.train.take(rows)
    resampler = Resampler(folds, None if shared.groups is None else shared.groups[rows])

    def blend_of(tables: list[int]) -> Scores:
        inputs, p = Inputs(sample.values[kept[tables]], sample.extra), np.empty_like(y)
        for fold, train in zip(np.unique(folds), splits(folds)[1:], strict=True):
            basis = Basis.fit(inputs.values[:, train], y[train], target)
            p[folds == fold] = blended(basis, inputs.take(folds == fold), target)
        return job.goal.loss.resampled(y, p, resampler)

    with job.workers.local() as pool:
        return drop_costs(pick(list(shared.status), kept), blend_of, pool.map)


def _by_label(job: TableJob, p: Array) -> tuple[Sequence[float], str]:
    y = job.shared.truth.y
    if not job.data.truth.target.probabilistic:
        return np.sqrt(np.square(p - y).mean(axis=0)).tolist(), "RMSE by target"
    columns = [slice(label, label + 1) for label in range(y.shape[1])]
    if not job.metric.decided:
        aucs = [Auc()(y[:, c], p[:, c]) if np.ptp(y[:, c]) else np.nan for c in columns]
        return aucs, "AUC by label"
    formula = getattr(job.metric, "formula", None)
    f = formula if isinstance(formula, FBeta) else FBeta(1)
    decided = job.held_out()
    return [Counted(f, "all")(y[:, c], decided[:, c]) for c in columns], f"F{f.beta:g} by label"


def _threshold_curves(job: TableJob, p: Array) -> dict[str, Curve]:
    y, metric = job.shared.truth.y, job.metric
    if not isinstance(metric, Counted) or job.data.truth.target.activation != "sigmoid":
        return {}
    sums = sums_at_cuts(y, p, metric, np.zeros(len(y), np.intp))[0]
    scores, shown = metric.combine(sums, np.full(len(CUTS), len(y))), (CUTS > 0.02) & (CUTS < 0.9)
    curves = {"all labels together": Curve(CUTS[shown], scores[shown])}
    on, cuts = p > CUTS[scores.argmax()], np.linspace(0.02, 0.9, 23)
    hardest = np.argsort(-(on != y).sum(axis=0), kind="stable")[:MOST_CURVES]
    for label in hardest if len(hardest) > 1 else ():
        moved, along = on.copy(), []
        for cut in cuts:
            moved[:, label] = p[:, label] > cut
            along.append(metric(y, moved))
        curves[job.data.truth.labels[label]] = Curve(cuts, np.array(along))
    return curves


def _mistakes(job: TableJob, p: Array) -> list[Mistake]:
    truth = job.shared.truth
    worst = np.argsort(-truth.target.loss(truth.y, p), kind="stable")[:MISTAKES]
    ids = [truth.ids[row] for row in worst]
    pictures = _thumbnails(ids, job.data.image_folders) if job.data.image_folders else []
    mistakes = []
    for row, id_, picture in zip_longest(worst, ids, pictures):
        errors = np.abs(p[row] - truth.y[row])
        labels = [label for label in np.argsort(-errors)[:3] if errors[label] >= errors.max() / 2]
        told = (
            f"{truth.labels[at]}: {p[row, at]:.3g}, truly {truth.y[row, at]:g}" for at in labels
        )
        mistakes.append(Mistake(id_, "; ".join(told), picture))
    return mistakes


def _thumbnails(ids: list[str], folders: Sequence[Path]) -> list[Array]:
    """Imported tables need no images, so a bad one must not cost the report."""
    try:
        return [to_colour_bytes(read_image(path, THUMBNAIL)) for path in find_images(ids, folders)]
    except OutfoldError as error:
        log.warning(f"The report has no thumbnails: {error}")
        return []
