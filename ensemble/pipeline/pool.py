"""This machine's worker processes, and how the cores and GPUs are shared among them."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from ensemble.pipeline.process import WorkerProcess, packed
from oof.devices import visible_gpus
from oof.own_code import Snapshot
from oof.store import Stage
from oof.store.building import Builder
from oof.threads import thread_variables, usable_cores

BRIEF_SECONDS = 10  # shorter work is not worth waiting for several cores, or starting a worker
TENSORFLOW, PYTORCH = {"keras", "tensorflow"}, {"timm", "torch"}


def is_brief(stage: Stage) -> bool:
    return stage.seconds is not None and stage.seconds < BRIEF_SECONDS


def is_plain(stage: Stage) -> bool:
    """Whether it is known to be brief, and to need no deep-learning framework."""
    libraries = set(stage.libraries)
    return is_brief(stage) and bool(libraries) and not libraries & (TENSORFLOW | PYTORCH)


def share_cores(stages: Sequence[Stage], cores: int, workers: int, gpus: bool) -> dict[str, int]:
    """The threads of each heavy stage, by key.

    A family runs in rounds of `workers` stages, and a last, smaller round shares all the cores:
    on two, the fifth fold gets both. Last digits can depend on the threads, so these follow from
    the whole plan, and never from what is finished or running.
    """
    families: dict[tuple[str, str], list[Stage]] = defaultdict(list)
    for stage in stages:
        if stage.heavy:
            families[stage.kind, stage.family].append(stage)
    threads = {}
    for family in families.values():
        last_round = len(family) % workers
        for position, stage in enumerate(family):
            spare = position >= len(family) - last_round and not gpus and not is_brief(stage)
            share = cores // (last_round if spare else workers)
            threads[stage.key] = 1 if is_plain(stage) else share
    return threads


@dataclass(eq=False)
class _Worker:
    process: WorkerProcess
    gpu: str | None
    threads: int
    named: set[str] = field(default_factory=set)  # the libraries that its stages said they need
    imported: set[str] = field(default_factory=set)  # the packages that it was found to have
    busy: bool = False

    def suits(self, stage: Stage, threads: int) -> bool:
        """TensorFlow cannot change its threads, and may crash beside PyTorch. A stage that names
        no libraries, such as a user's module, may use either."""
        needed, has = set(stage.libraries), self.named | self.imported
        if has & TENSORFLOW:
            may_clash = needed & PYTORCH if needed else self.named & TENSORFLOW
            return threads == self.threads and not may_clash
        return not (has & PYTORCH and needed & TENSORFLOW)


class LocalPool:
    """Workers start when they are first needed, and stay, so that each imports a framework once."""

    def __init__(self, plan: Sequence[Stage], code: Snapshot, jobs: int | None) -> None:
        self._code, self._gpus, self._cores = code, visible_gpus(), usable_cores()
        self._size = min(usable_cores(jobs), len(self._gpus) or self._cores)
        self._threads = share_cores(plan, self._cores, self._size, bool(self._gpus))
        self._workers: list[_Worker] = []
        self._waiters, self._lock = ThreadPoolExecutor(self._size), threading.Lock()

    def warm_up(self, waiting: Sequence[Stage]) -> None:
        """Start the workers of the first family, to import while earlier stages are made."""
        first = waiting[0]
        family = [s for s in waiting if (s.kind, s.family) == (first.kind, first.family)]
        for stage in family[: self._size]:
            self._new_worker(stage)

    def choose(self, ready: Sequence[Stage]) -> Stage | None:
        """The stage to start now, if cores are free: one that suits an idle worker, and long."""
        with self._lock:
            busy = [worker.threads for worker in self._workers if worker.busy]
            free = self._cores - sum(busy) if len(busy) < self._size else 0
            return max(
                (stage for stage in ready if self._threads[stage.key] <= free),
                key=lambda stage: (bool(self._idle_for(stage)), stage.seconds or BRIEF_SECONDS),
                default=None,
            )

    def start(self, stage: Stage, builder: Builder) -> Future[None]:
        with self._lock:
            worker = self._idle_for(stage) or self._new_worker(stage)
            worker.busy, worker.threads = True, self._threads[stage.key]
            worker.named.update(stage.libraries)
        return self._waiters.submit(self._run, worker, builder)

    def release(self) -> None:
        with self._lock:
            while self._workers:
                self._workers.pop().process.kill()

    def close(self) -> None:
        self.release()
        self._waiters.shutdown(wait=False, cancel_futures=True)

    def _run(self, worker: _Worker, builder: Builder) -> None:
        worker.imported = worker.process.run(packed(builder, self._code, worker.threads))
        worker.busy = False

    def _idle_for(self, stage: Stage) -> _Worker | None:
        threads, needed = self._threads[stage.key], set(stage.libraries)
        idle = (each for each in self._workers if not each.busy and each.suits(stage, threads))
        return max(idle, key=lambda worker: len(worker.named & needed), default=None)

    def _new_worker(self, stage: Stage) -> _Worker:
        if len(self._workers) == self._size:
            unsuited = next(worker for worker in self._workers if not worker.busy)
            self._workers.remove(unsuited)
            unsuited.process.kill()
        taken, threads = {worker.gpu for worker in self._workers}, self._threads[stage.key]
        gpu = next((gpu for gpu in self._gpus if gpu not in taken), None)
        environment = thread_variables(threads) | ({"CUDA_VISIBLE_DEVICES": gpu} if gpu else {})
        # TensorFlow reads settings as it is imported, which the networks must make first.
        process = WorkerProcess(environment, [n for n in stage.libraries if n not in TENSORFLOW])
        self._workers.append(_Worker(process, gpu, threads, set(stage.libraries)))
        return self._workers[-1]
