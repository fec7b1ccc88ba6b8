"""What the report shows of an ordering: the pair models, the sets, and the worst pairs."""

from pathlib import Path

import cv2
import numpy as np

from ensemble.report.findings import Curve, Findings, Mistake, drop_costs
from ensemble.tasks.ordering.decisions import Ordering, to_days
from ensemble.tasks.ordering.job import OrderingJob
from ensemble.tasks.ordering.stack import weighted
from oof.arrays import Array
from oof.matching.keypoints import at_working_size, read_picture
from oof.metrics.ordering import SET_SPEARMAN, correlations

WORST_SETS, WORST_GROUPS = 8, 30
SIDE = 240  # of each photo shown
YELLOW = (255, 220, 0)


def findings(job: OrderingJob) -> Findings:
    contest, choice, y = job.contest, job.spec().choice, job.data.truth.y
    survey, gaps = contest.survey, contest.survey.gaps(y)
    means = {name: votes.mean(axis=1) for name, votes in contest.votes.items()}
    tested = job.test_votes()[1] if job.data.test_ids else {}
    tests = {name: votes.mean(axis=1) for name, votes in tested.items()}
    votes, alphas = weighted(contest.votes, choice.weights), np.linspace(0, 1, 11)
    times = (Ordering(alpha=alpha, beta=choice.ordering.beta)(survey, votes) for alpha in alphas)
    by_alpha = np.array([SET_SPEARMAN(y, to_days(each)) for each in times])
    scores = correlations(y, job.held_out())
    worst = [row for row in np.argsort(scores, kind="stable")[:WORST_SETS] if scores[row] < 0.999]
    share = len(survey.pairs) / (len(survey.pairs) + len(survey.unregistered))
    return Findings(
        errors={name: mean - gaps for name, mean in means.items()},
        weights=blend_weights(job),
        drop_costs=drop_costs(list(means), contest.blend_loss),
        parts=_by_group(job.data.truth.ids, survey.groups, scores),
        parts_title=f"Spearman by group of overlapping sets ({share:.0%} of pairs register)",
        thresholds={"alpha": Curve(alphas, by_alpha)},
        thresholds_title="Spearman against alpha, the weakest vote that is kept",
        calibration=Curve(votes.mean(axis=1), gaps),
        mistakes=[_mistake(job, row, votes.mean(axis=1)) for row in worst],
        shift={name: (means[name], test) for name, test in tests.items() if len(test)},
    )


def blend_weights(job: OrderingJob) -> dict[str, float]:
    return job.contest.weights.get("blend") or dict.fromkeys(job.data.plans, 1.0)


def oof_columns(job: OrderingJob) -> dict[str, Array]:
    """The predicted day of each image of a set."""
    return dict(zip(job.shared.truth.labels, job.held_out().T, strict=True))


def _by_group(ids: list[str], groups: Array, scores: Array) -> dict[str, float]:
    firsts, counts = np.unique(groups, return_index=True, return_counts=True)[1:]
    means = np.bincount(groups, scores) / counts
    return {
        f"set {ids[firsts[g]]} (of {counts[g]})": float(means[g])
        for g in np.argsort(means, kind="stable")[:WORST_GROUPS].tolist()
    }


def _mistake(job: OrderingJob, row: int, voted: Array) -> Mistake:
    """The set's pair whose votes point most the wrong way, with some of its matches."""
    survey, id_ = job.contest.survey, f"set {job.data.truth.ids[row]}"
    true, given = (
        " ".join(f"{day:g}" for day in days[row]) for days in (job.data.truth.y, job.held_out())
    )
    caption, pairs = f"days {true}, predicted {given}", np.flatnonzero(survey.sets == row)
    if not len(pairs):
        return Mistake(id_, f"{caption}; no pair registers")
    gaps = survey.gaps(job.data.truth.y)
    pair = pairs[np.argmin(voted[pairs] * np.sign(gaps[pairs]))]
    paths = [job.data.train.images[image] for image in survey.pairs[pair]]
    caption += f"; {paths[0].name} to {paths[1].name} is {gaps[pair]:+g}, voted {voted[pair]:+.2f}"
    return Mistake(id_, caption, _side_by_side(paths, survey.points[pair]))


def _side_by_side(paths: list[Path], points: Array) -> Array:
    pictures = [at_working_size(read_picture(path), SIDE) for path in paths]
    canvas = np.full((max(len(picture) for picture in pictures), 2 * SIDE, 3), 255, np.uint8)
    for left, picture in zip((0, SIDE), pictures, strict=True):
        canvas[: len(picture), left : left + picture.shape[1]] = picture
    ends = points * [picture.shape[1::-1] for picture in pictures] + [(0, 0), (SIDE, 0)]
    for start, end in ends.astype(int).tolist():
        cv2.line(canvas, start, end, YELLOW, 1, cv2.LINE_AA)
    return canvas
