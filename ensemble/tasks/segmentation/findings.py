"""Findings for segmentation."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from ensemble.report.findings import MISTAKES, THUMBNAIL, Curve, Findings, Mistake, drop_costs
from ensemble.tasks.segmentation.blend import fit_weights, held_out_weights
from ensemble.tasks.segmentation.decisions import THRESHOLDS, grid_scores
from ensemble.tasks.segmentation.job import SegmentationJob
from oof.arrays import Array
from oof.data.images import find_images
from oof.data.images_decode import read_image, resize, to_colour_bytes
from oof.metrics import Resampler, Scores
from oof.tables.masks import TOP
from oof.targets.segmentation import COVERAGES

SAMPLE_IMAGES, SAMPLE_PIXELS = 500, 100
LITTLE_OVERLAP = 0.1  # of the larger mask
COLOURS = np.array([(0, 0, 0), (235, 60, 50), (50, 120, 255), (40, 200, 90)])


def findings(job: SegmentationJob) -> Findings:
    shared, true, metric = job.shared, job.scored, job.metric
    names, profiles, spec = list(shared.status), job.profiles(), job.spec()
    products = np.load(job.folder("stack") / "products.npy")
    scores = metric.of_images(true.areas, *job.held_out().T)
    classes = zip(COVERAGES, shared.truth.target.strata(shared.truth.y).T, strict=True)
    areas = np.unique([0, spec.decision.area])
    curves = grid_scores(metric, true.areas, profiles[spec.chosen], THRESHOLDS, areas)
    return Findings(
        errors={n: 1 - metric.of_images(true.areas, *spec.decision(profiles[n]).T) for n in names},
        weights=blend_weights(job),
        drop_costs=drop_costs(names, partial(_blend_error, products, job.resampler)),
        parts={name: float(scores[rows].mean()) for name, rows in classes if rows.any()},
        parts_title=f"{job.metric_name} by the true mask's coverage",
        thresholds={
            f"blank under {area} pixels" if area else "no blanking": Curve(THRESHOLDS, curve)
            for area, curve in zip(areas, curves, strict=True)
        },
        thresholds_title=f"{job.metric_name} as the pixel threshold moves",
        calibration=_calibration(job, products),
        mistakes=_mistakes(job, products, scores),
        wrong_labels=_likely_wrong(job),
        shift=_coverages(job),
    )


def blend_weights(job: SegmentationJob) -> dict[str, float]:
    weights = fit_weights(np.load(job.folder("stack") / "products.npy"))
    return dict(zip(job.shared.status, weights.tolist(), strict=True))


def oof_columns(job: SegmentationJob) -> dict[str, Array]:
    """A mask does not fit a cell, so each image has its areas in pixels, and its score."""
    held_out, true = job.held_out(), job.scored.areas
    areas = {"true_area": true, "predicted_area": held_out[:, 0], "overlap": held_out[:, 1]}
    return areas | {"score": job.metric.of_images(true, *held_out.T)}


def overlay(picture: Array, predicted: Array, true: Array) -> Array:
    """Green where both masks are on, red where only the predicted is, blue where it misses."""
    kinds = predicted + 2 * true
    tinted = np.where(kinds[..., None] > 0, 0.55 * picture + 0.45 * COLOURS[kinds], picture)
    scale = max(THUMBNAIL) / max(true.shape)
    height, width = (max(round(side * scale), 1) for side in true.shape)
    return resize(tinted.astype(np.uint8), (height, width))


def _blend_error(products: Array, resampler: Resampler, models: list[int]) -> Scores:
    among = products[:, models][:, :, models]
    weights = held_out_weights(among, resampler.folds)
    errors = np.einsum("ni,nij,nj->n", weights, among, weights)
    return resampler.scores(resampler.sums(errors) / resampler.rows, greater=False)


def _chosen_masks(job: SegmentationJob, products: Array, rows: Array) -> Iterator[Array]:
    weights = held_out_weights(products, job.shared.folds)[rows]
    sources = job.sources(lambda: job.oof_masks(rows), job.data.features.train[rows])
    return sources.candidate(job.board().chosen.name, weights)


def _calibration(job: SegmentationJob, products: Array) -> Curve:
    rows, rng, pairs = _sample(len(job.scored)), np.random.default_rng(0), []
    for row, levels in zip(rows, _chosen_masks(job, products, rows), strict=True):
        pixels = rng.integers(levels.size, size=SAMPLE_PIXELS)
        pairs.append([levels.flat[pixels] / TOP, job.scored[row].flat[pixels]])
    return Curve(*np.hstack(pairs))


def _mistakes(job: SegmentationJob, products: Array, scores: Array) -> list[Mistake]:
    true, spec = job.scored, job.spec()
    area, hits = job.held_out().T[:2]
    scores_up = scores if job.metric.greater else -scores
    worst = np.lexsort((2 * hits - area - true.areas, scores_up))[:MISTAKES]
    ids, folders = [job.shared.truth.ids[row] for row in worst], job.data.image_folders
    paths, mistakes = find_images(ids, folders) if folders else [], list[Mistake]()
    for row, levels in zip(worst, _chosen_masks(job, products, worst), strict=True):
        picture = np.full((*levels.shape, 3), TOP // 2, np.uint8)
        if job.data.image_folders:
            picture = to_colour_bytes(read_image(paths[len(mistakes)]))
        predicted = spec.decision.mask(levels) & (area[row] > 0)
        caption = (
            f"{scores[row]:.2f}: {(predicted & true[row]).sum():,} pixels found (green), "
            f"{(true[row] & ~predicted).sum():,} missed (blue), "
            f"{(predicted & ~true[row]).sum():,} false (red)"
        )
        mistakes.append(
            Mistake(job.shared.truth.ids[row], caption, overlay(picture, predicted, true[row]))
        )
    return mistakes


def _likely_wrong(job: SegmentationJob) -> pl.DataFrame:
    """Masks that have next to nothing in common with the prediction, the largest first."""
    frame = pl.DataFrame({"id": job.shared.truth.ids, **oof_columns(job)}).drop("score")
    larger = pl.max_horizontal("true_area", "predicted_area")
    apart = frame.filter(pl.col("overlap") < LITTLE_OVERLAP * larger)
    return apart.sort(larger, descending=True, maintain_order=True)


def _coverages(job: SegmentationJob) -> dict[str, tuple[Array, Array]]:
    """Each model's mean probability per image, out of fold and on the test images."""
    if not job.data.is_predictable:
        return {}
    readers = (
        job.oof_masks(_sample(len(job.scored))),
        job.test_masks(_sample(len(job.data.test_ids))),
    )
    oof, test = (np.array([[m.mean() / TOP for m in masks] for masks in each]) for each in readers)
    return {name: (oof[:, at], test[:, at]) for at, name in enumerate(job.shared.status)}


def _sample(count: int) -> Array:
    return np.arange(0, count, -(-count // SAMPLE_IMAGES))
