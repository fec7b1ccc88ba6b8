"""Where work runs: threads, worker processes on this machine, or a Dask cluster."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from ensemble.pipeline.pool import BRIEF_SECONDS, LocalPool, is_plain
from oof import own_code
from oof.store import Stage
from oof.store.building import Builder
from oof.threads import threads


class StagePool(Protocol):
    """Makes heavy stages outside this process."""

    def choose(self, ready: Sequence[Stage]) -> Stage | None:
        """Which of these to start now, if any."""

    def start(self, stage: Stage, builder: Builder) -> Future[None]: ...

    def release(self) -> None:
        """Free the workers' memory, since no stage will follow."""


@dataclass(frozen=True)
class Workers:
    work: Path
    jobs: int | None = None
    scheduler: str | None = None
    code: own_code.Snapshot = field(default_factory=own_code.current)

    def local(self) -> AbstractContextManager[Executor]:
        return threads(self.jobs)

    @contextmanager
    def light(self) -> Iterator[Executor]:
        """For stackers."""
        with self.local() as pool:
            if not self.scheduler:
                yield pool
                return
            from ensemble.pipeline.cluster import Cluster

            with closing(Cluster(self.scheduler, self.work, self.code)) as cluster:
                yield cluster

    @contextmanager
    def heavy(self, plan: Sequence[Stage], waiting: Sequence[Stage]) -> Iterator[StagePool | None]:
        """For base models. None if they take less time than a worker would take to start."""
        heavy = [stage for stage in waiting if stage.heavy]
        if self.scheduler:
            from ensemble.pipeline.cluster import Cluster

            with closing(Cluster(self.scheduler, self.work, self.code)) as cluster:
                yield cluster
        elif all(map(is_plain, heavy)) and sum(s.seconds or 0 for s in heavy) < BRIEF_SECONDS:
            yield None
        else:
            with closing(LocalPool(plan, self.code, self.jobs)) as pool:
                pool.warm_up(heavy)
                yield pool
