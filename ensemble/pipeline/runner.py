"""Bring stages up to date."""

import logging
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, as_completed
from contextlib import ExitStack

from ensemble.pipeline.workers import Workers
from oof.errors import OutfoldError
from oof.store import Stage, Store, walk

log = logging.getLogger("outfold")


def run(goals: Iterable[Stage], store: Store, workers: Workers) -> int:
    """Make what is missing, and return how many stages that was."""
    goals = list(goals)
    for stage in walk(goals):
        store.migrate(stage)
    waiting = walk(goals, store.has)
    total, start = len(waiting), time.monotonic()

    def finish(stage: Stage) -> None:
        waiting.remove(stage)
        minutes, seconds = divmod(round(time.monotonic() - start), 60)
        log.info(f"[{total - len(waiting)}/{total} {minutes}:{seconds:02}] {stage.name}")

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
            log.info(f"Starting {ready[0].name}{more}")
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
