"""Run a grid of recipe values, and rank the results on the same rows."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from pydantic import BaseModel

from ensemble.commands.opening import open_job
from ensemble.commands.uses import in_use
from ensemble.pipeline import runner
from ensemble.pipeline.job import Job
from ensemble.pipeline.options import Options
from ensemble.selection.board import Entry
from oof.errors import OutfoldError
from oof.terminal import figure, table

MOST_POINTS = 1000
log = logging.getLogger("outfold")


class SweepBoard(BaseModel):
    metric: str
    rows: int
    entries: list[Entry]  # best first; `gain` is against the best

    def __str__(self) -> str:
        def gain(e: Entry) -> str:
            return "{} ({} to {})".format(
                *(figure(g, "+", like=e.score) for g in (e.gain, e.gain_low, e.gain_high))
            )

        rows = ((figure(e.score), "best" if e.chosen else gain(e), e.name) for e in self.entries)
        return (
            f"{self.metric} on the same {self.rows:,} rows\n"
            f"{table(('score', 'gain over the best (95%)', ''), rows, names=[2])}\n"
            "The best of many flatters itself: prefer the simplest near tie."
        )


def grid_points(axes: Sequence[str]) -> list[tuple[str, ...]]:
    """Overrides for each point, from axes written as KEY=A,B,C."""
    choices, count = [], 1
    for axis in axes:
        key, _, values = axis.partition("=")
        if not values:
            raise OutfoldError(f"--grid {axis}: write KEY=A,B, as in stack.seeds=1,3")
        choices.append([f"{key}={value}" for value in _split_outside_brackets(values)])
        count *= len(choices[-1])
    if count > MOST_POINTS:
        raise OutfoldError(f"the grid has {count:,} points, and the limit is {MOST_POINTS:,}")
    return list(product(*choices))


def open_grid(options: Options, axes: Sequence[str]) -> dict[str, Job]:
    """Every point's recipe is checked before any of them runs."""
    jobs = {
        " ".join(point): open_job(replace(options, overrides=[*options.overrides, *point]))
        for point in grid_points(axes)
    }
    if len({job.metric_name for job in jobs.values()}) > 1:
        raise OutfoldError("scores of different metrics cannot be ranked; sweep one metric")
    return jobs


def sweep(jobs: dict[str, Job]) -> SweepBoard:
    first = next(iter(jobs.values()))
    with in_use(first, (goal for job in jobs.values() for goal in job.goals), "sweep"):
        for number, (name, job) in enumerate(jobs.items(), 1):
            log.info(f"Point {number} of {len(jobs)}: {name}")
            runner.run(job.goals, job.store, job.workers)
    ids = sorted(set.intersection(*(set(job.shared.truth.ids) for job in jobs.values())))
    if len(ids) < 2:
        raise OutfoldError("the points of the grid share no rows, so they cannot be ranked")
    scores = {name: job.rescored(ids, first.data.groups_of(ids)) for name, job in jobs.items()}
    ranked = sorted(scores, key=lambda name: scores[name].merit(), reverse=True)
    entries = [Entry.of(n, scores[n], scores[ranked[0]], chosen=n == ranked[0]) for n in ranked]
    return SweepBoard(metric=first.metric_name, rows=len(ids), entries=entries)


def _split_outside_brackets(text: str) -> list[str]:
    parts, depth = [""], 0
    for character in text:
        depth += (character in "[{") - (character in "]}")
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts]
