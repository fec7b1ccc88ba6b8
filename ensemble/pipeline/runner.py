"""Bring stages up to date."""

import logging
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, as_completed
from contextlib import ExitStack

from ensemble.pipeline.workers import Workers
from oof.errors import OutfoldError
from oof.store import Stage, Store

log = logging.getLogger("outfold")


def walk(goals: Iterable[Stage], store: Store | None = None) -> list[Stage]:
    """The goals and all that they need, needs first. With a store, only what must be made:
    what lies behind a finished stage is not looked at."""
    seen: set[str] = set()
    found: list[Stage] = []

    def visit(stage: Stage) -> None:
        if stage.key not in seen:
            seen.add(stage.key)
            if not (store and store.has(stage)):
                for need in stage.needs:
                    visit(need)
                found.append(stage)

    for goal in goals:
        visit(goal)
    return found


def run(goals: Iterable[Stage], store: Store, workers: Workers) -> int:
    """Make what is missing, and return how many stages that was."""
    waiting = walk(goals, store)
    total, start = len(waiting), time.monotonic()

    def finish(stage: Stage) -> None:
        waiting.remove(stage)
        minutes, seconds = divmod(round(time.monotonic() - start), 60)
        log.info(f"[{total - len(waiting)}/{total} {minutes}:{seconds:02}] {stage.title}")

    with ExitStack() as open_pool:
        processes = 0
        while waiting:
            unmade = {stage.key for stage in waiting}
            ready = [stage for stage in waiting if not any(n.key in unmade for n in stage.needs)]
            if light := next((stage for stage in ready if not stage.heavy), None):
                store.build(light)
                finish(light)
                continue
            more = f" and {len(ready) - 1} more" if ready[1:] else ""
            log.info(f"Starting {ready[0].title}{more}")
            # Workers take seconds to import Keras, so they stay for as long as they suit the work.
            if (wanted := workers.processes_for(len(ready))) != processes:
                open_pool.close()
                pool, processes = open_pool.enter_context(workers.heavy(wanted)), wanted
            for stage in _as_made(ready, store, pool):
                finish(stage)
            if not any(stage.heavy for stage in waiting):
                open_pool.close()
    return total


def _as_made(stages: list[Stage], store: Store, pool: Executor) -> Iterator[Stage]:
    try:
        tasks = {pool.submit(store.build, stage): stage for stage in stages}
        for task in as_completed(tasks):
            task.result()
            yield tasks[task]
    except BrokenExecutor as error:
        raise OutfoldError(
            "a worker died, perhaps for lack of memory; finished work is kept, so run "
            "again, with a lower --jobs if it recurs"
        ) from error
