"""Bring stages up to date, each as soon as its needs are met."""

import importlib
import logging
import signal
import threading
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from functools import partial

from threadpoolctl import threadpool_limits

from ensemble.pipeline.pool import is_brief
from ensemble.pipeline.workers import StagePool, Workers
from oof import own_code
from oof.errors import OutfoldError
from oof.store import Stage, Store, walk

NEED_OPENMP = ("lightgbm", "xgboost")  # their wheels leave it to the system
log = logging.getLogger("outfold")


def run(goals: Iterable[Stage], store: Store, workers: Workers) -> int:
    """Make what is missing, and return how many stages that was."""
    goals = list(goals)
    plan = walk(goals)
    for stage in plan:
        store.migrate(stage)
    waiting = walk(goals, store.has)
    store.create()
    own_code.activate(workers.code)
    _let_ctrl_c_interrupt()
    with workers.heavy(plan, waiting) as pool:
        _check_libraries(waiting)
        _Schedule(waiting, store, pool).run()
    return len(waiting)


class _Schedule:
    """Light stages are made in the calling thread. Heavy ones go to the pool, and the end of each
    starts the next, so that the workers never wait for a light stage that they do not need."""

    def __init__(self, stages: Sequence[Stage], store: Store, pool: StagePool | None) -> None:
        self._store, self._pool, self._total = store, pool, len(stages)
        self._unstarted = list(stages)
        self._unfinished = {stage.key: stage for stage in stages}
        self._failure: BaseException | None = None
        self._changed, self._began = threading.Condition(), time.monotonic()

    def run(self) -> None:
        try:
            while stage := self._next_light():
                self._make_here(stage)
                with self._changed:
                    self._finish(stage)
        finally:
            with self._changed:
                self._unstarted.clear()

    def _next_light(self) -> Stage | None:
        with self._changed:
            self._start_heavy()
            while self._unfinished:
                if self._failure:
                    raise self._failure
                if light := self._ready(heavy=False):
                    self._unstarted.remove(light[0])
                    return light[0]
                self._changed.wait(0.2)  # on Windows, Ctrl-C does not end an endless wait
        return None

    def _make_here(self, stage: Stage) -> None:
        build = partial(self._store.builder(stage), own_code.current().refuse_changes)
        if not stage.heavy:
            return build()
        for library in stage.libraries:  # the limit reaches only those that are loaded
            importlib.import_module(library)
        with threadpool_limits(1):  # as in a worker
            return build()

    def _ready(self, heavy: bool) -> list[Stage]:
        return [
            stage
            for stage in self._unstarted
            if bool(stage.heavy and self._pool) == heavy
            and not any(need.key in self._unfinished for need in stage.needs)
        ]

    def _start_heavy(self) -> None:
        while self._pool and not self._failure and (stage := self._pool.choose(self._ready(True))):
            self._unstarted.remove(stage)
            if not is_brief(stage):
                log.info(f"Starting {stage.name}")
            task = self._pool.start(stage, self._store.builder(stage))
            task.add_done_callback(partial(self._heavy_ended, stage))

    def _heavy_ended(self, stage: Stage, task: Future[None]) -> None:
        with self._changed:
            try:
                task.result()
                self._finish(stage)
                self._start_heavy()
            except BaseException as error:  # this may be another thread than the caller's
                self._failure = self._failure or error
            self._changed.notify()

    def _finish(self, stage: Stage) -> None:
        del self._unfinished[stage.key]
        minutes, seconds = divmod(round(time.monotonic() - self._began), 60)
        done = self._total - len(self._unfinished)
        log.info(f"[{done}/{self._total} {minutes}:{seconds:02}] {stage.name}")
        if self._pool and stage.heavy and not any(s.heavy for s in self._unfinished.values()):
            self._pool.release()  # the second level may need the memory


def _check_libraries(stages: Sequence[Stage]) -> None:
    """Find now what would otherwise show only after every network has trained."""
    for library in NEED_OPENMP:
        try:
            if any(library in stage.libraries for stage in stages):
                importlib.import_module(library)
        except Exception as error:  # each library has its own
            cause = str(error).strip().partition("\n")[0]
            fix = "install OpenMP: `brew install libomp` on macOS, `apt install libgomp1` on Linux"
            if isinstance(error, ModuleNotFoundError):
                fix = f"pip install {library}"
            raise OutfoldError(f"{library} cannot be loaded ({cause}); {fix}") from error


def _let_ctrl_c_interrupt() -> None:
    """Importing polars makes a wait for a lock go on after Ctrl-C."""
    if hasattr(signal, "siginterrupt"):
        signal.siginterrupt(signal.SIGINT, True)
