"""Findings for tasks with a row of numbers per image."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import numpy as np

from ensemble.decisions.global_threshold import THRESHOLDS, sums_at_thresholds
from ensemble.report.confusion import confusion
from ensemble.report.findings import (
    MISTAKES,
    THUMBNAIL,
    Curve,
    Findings,
    MetadataGains,
    Mistake,
    drop_costs,
)
from ensemble.report.wrong_labels import likely_wrong
from ensemble.tasks.tables.job import TableJob
from oof.arrays import Array
from oof.data.images import find_images
from oof.data.images_decode import read_image, to_colour_bytes
from oof.data.names import pick
from oof.errors import OutfoldError
from oof.folds.registry import renumber
from oof.metrics import Counted, FBeta, Resampler, Scores
from oof.metrics.ranking import Auc
from oof.targets import Truth

SAMPLE_CELLS = 50_000
REFIT_CELLS = 100_000  # models are fitted again and again for the report, so on a sample
MOST_DROPS, MOST_COLUMNS, MOST_CURVES = 16, 6, 7
log = logging.getLogger("outfold")


def findings(job: TableJob) -> Findings:
    truth, names, values = job.shared.truth, list(job.shared.status), job.train.values
    y, chosen, weights = truth.y, _chosen(job), blend_weights(job)
    known = np.ones(y.shape, bool) if truth.known is None else truth.known
    some = slice(None, None, -(-y.size // SAMPLE_CELLS))
    cells = known[some]
    tests = job.test.values if job.data.is_predictable else values[:0]
    parts, parts_title = _by_label(job, chosen)
    return Findings(
        errors={name: (p[some] - y[some])[cells] for name, p in zip(names, values, strict=True)},
        weights=weights,
        drop_costs=_drop_costs(job, weights),
        metadata=_metadata_gains(job),
        parts=dict(zip(truth.labels, parts, strict=True)),
        parts_title=parts_title,
        thresholds=_threshold_curves(job, chosen),
        thresholds_title=f"{job.goal.name} as one threshold moves, the others held at the best",
        calibration=Curve(chosen[some][cells], y[some][cells]),
        confusion=confusion(truth, chosen, job.held_out() if job.metric.decided else None),
        mistakes=_mistakes(job, np.where(known, chosen, y)),
        wrong_labels=likely_wrong(truth, chosen),
        shift={
            name: (p[some].ravel(), test[:: -(-test.size // SAMPLE_CELLS)].ravel())
            for name, p, test in zip(names, values, tests, strict=False)
        },
    )


def blend_weights(job: TableJob) -> dict[str, float]:
    return job.predictor("blend").table_weights


def oof_columns(job: TableJob) -> dict[str, Array]:
    spec, p = job.spec(), _chosen(job)
    values = p if spec.decided else spec.decision.adjust(p)  # as the test predictions are
    return dict(zip(job.shared.truth.labels, values.T, strict=True))


def _chosen(job: TableJob) -> Array:
    return job.candidates()[job.board().chosen.name]


def _rows_to_refit(job: TableJob) -> Array:
    affordable = REFIT_CELLS // len(job.data.truth.labels) + 500
    return np.sort(np.random.default_rng(0).permutation(len(job.shared.folds))[:affordable])


def _drop_costs(job: TableJob, weights: dict[str, float]) -> dict[str, tuple[float, float]]:
    """What dropping a table costs, for the tables with the largest blend weights."""
    kept = np.sort(np.argsort(-np.array(list(weights.values())), kind="stable")[:MOST_DROPS])
    level, rows = job.level, _rows_to_refit(job)
    with job.workers.local() as pool:
        names = pick(list(weights), kept)
        return drop_costs(names, lambda at: level.blend_loss(kept[at].tolist(), rows), pool.map)


def _metadata_gains(job: TableJob) -> MetadataGains | None:
    """The first learner, cross-fitted with the metadata, without it, and without each column."""
    columns = job.data.features.columns
    if not columns or not job.learners:
        return None
    name, learner = next(iter(job.learners.items()))
    whole, rows = job.level, _rows_to_refit(job)
    inputs, truth, folds = whole.inputs.take(rows), whole.truth.take(rows), whole.folds[rows]
    groups = None if whole.groups is None else renumber(whole.groups[rows])
    level = replace(whole, truth=truth, folds=renumber(folds), groups=groups)
    resampler = Resampler(level.folds, groups)
    owner = np.repeat(range(len(columns)), [len(each.categories) or 1 for each in columns])

    def loss_with(kept: Array) -> Scores:
        fewer = replace(level, inputs=replace(inputs, extra=inputs.extra[:, kept]))
        with job.workers.local() as pool:
            p = fewer.fit({name: learner}, pool)[1][name]
        return job.goal.loss.resampled(truth.y, p, resampler, truth.cell_weights)

    def rise_with(kept: Array) -> tuple[float, float]:
        rise = full.gain(loss_with(kept))
        return rise.score(), rise.error()

    full, names = loss_with(owner >= 0), [each.name for each in columns]
    apart = enumerate(names if 1 < len(names) <= MOST_COLUMNS else ())
    each = {column: rise_with(owner != at) for at, column in apart}
    return MetadataGains(name, full.score(), names, rise_with(owner < 0), each)


def _by_label(job: TableJob, p: Array) -> tuple[Sequence[float], str]:
    truth = job.shared.truth
    y, weights = truth.y, truth.cell_weights
    if not truth.target.probabilistic:
        return np.sqrt(np.square(p - y).mean(axis=0)).tolist(), "RMSE by target"
    columns = [np.s_[:, label : label + 1] for label in range(y.shape[1])]
    shares = [None if weights is None else weights[at] for at in columns]
    if not job.metric.decided:
        pairs = zip(columns, shares, strict=True)
        aucs = [Auc()(y[c], p[c], w) if (y[c] > 0.5).std() else np.nan for c, w in pairs]
        return aucs, "AUC by label"
    formula = getattr(job.metric, "formula", None)
    f, on = formula if isinstance(formula, FBeta) else FBeta(1), job.held_out() == 1
    scores = [Counted(f, "all")(y[c], on[c], w) for c, w in zip(columns, shares, strict=True)]
    return scores, f"F{f.beta:g} by label"


def _threshold_curves(job: TableJob, p: Array) -> dict[str, Curve]:
    truth, metric = job.shared.truth, job.metric
    y, weights = truth.y, truth.cell_weights
    if not isinstance(metric, Counted) or truth.target.activation != "sigmoid":
        return {}
    scores = metric.combine(sums_at_thresholds(y, p, metric, np.zeros(len(y), np.intp), weights)[0])
    shown = (THRESHOLDS > 0.02) & (THRESHOLDS < 0.9)
    curves = {"all labels together": Curve(THRESHOLDS[shown], scores[shown])}
    on, tried = p > THRESHOLDS[scores.argmax()], np.linspace(0.02, 0.9, 23)
    hardest = np.argsort(-(on != (y > 0.5)).sum(axis=0), kind="stable")[:MOST_CURVES]
    for label in hardest if len(hardest) > 1 else ():
        moved, along = on.copy(), []
        for threshold in tried:
            moved[:, label] = p[:, label] > threshold
            along.append(metric(y, moved, weights))
        curves[truth.labels[label]] = Curve(tried, np.array(along))
    return curves


def _mistakes(job: TableJob, p: Array) -> list[Mistake]:
    truth = job.shared.truth
    worst = np.argsort(-truth.target.loss(truth.y, p), kind="stable")[:MISTAKES]
    ids = [truth.ids[row] for row in worst]
    pictures = _thumbnails(ids, job.data.image_folders) if job.data.image_folders else []
    return [
        Mistake(id_, _caption(truth, truth.y[row], p[row]), picture)
        for row, id_, picture in zip_longest(worst, ids, pictures)
    ]


def _caption(truth: Truth, y: Array, p: Array) -> str:
    names, errors = truth.labels, np.abs(p - y)
    if truth.target.activation == "softmax":
        given, best = y.argmax(), p.argmax()
        rival = f", predicted {names[best]} ({p[best]:.2g})" if best != given else ""
        return f"labelled {names[given]} ({p[given]:.2g}){rival}"
    worst = [label for label in np.argsort(-errors)[:3] if errors[label] >= errors.max() / 2]
    return "; ".join(f"{names[at]}: labelled {y[at]:g}, predicted {p[at]:.3g}" for at in worst)


def _thumbnails(ids: list[str], folders: Sequence[Path]) -> list[Array]:
    """Imported tables need no images, so a bad one must not cost the report."""
    try:
        return [to_colour_bytes(read_image(path, THUMBNAIL)) for path in find_images(ids, folders)]
    except OutfoldError as error:
        log.warning(f"The report has no thumbnails: {error}")
        return []
