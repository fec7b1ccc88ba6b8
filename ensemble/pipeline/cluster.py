"""A Dask cluster as an executor."""

import os
import uuid
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from oof import plugins, progress
from oof.errors import OutfoldError

CONNECT_SECONDS = 5


@contextmanager
def connect(address: str, work: Path, code: Path, blas_threads: int | None) -> Iterator[Executor]:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise OutfoldError('--scheduler needs Dask: pip install ".[dask]" in the clone') from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        problem = f"no scheduler answers at {address}; start `dask scheduler`, or correct it"
        raise OutfoldError(problem) from error
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        check_workers(client, work)
        try:
            yield _Remote(client.get_executor(pure=False), code, blas_threads)
        except KilledWorker as error:
            problem = "one task killed several workers; give them more memory, and run again"
            raise OutfoldError(problem) from error


def check_workers(client: Any, work: Path) -> None:
    try:
        client.wait_for_workers(1, timeout=CONNECT_SECONDS)
    except TimeoutError as error:
        raise OutfoldError("the scheduler has no workers; start `dask worker ADDRESS`") from error
    token = work / f".visible-{uuid.uuid4().hex}"
    token.touch()
    try:
        seen = client.run(os.path.exists, token, on_error="ignore")
    finally:
        token.unlink()
    if blind := [worker for worker, found in seen.items() if not found]:
        raise OutfoldError(
            f"the worker {blind[0]} cannot see {work}; put --workdir on a folder that every "
            "machine mounts at the same path"
        )


@dataclass
class _Remote(Executor):
    """Each task prepares its worker, since workers may join at any time."""

    inner: Executor
    code: Path
    blas_threads: int | None

    def submit(self, task: Callable[..., Any], /, *args: Any, **keywords: Any) -> Future[Any]:
        call = partial(_prepared, self.code, self.blas_threads, partial(task, *args, **keywords))
        return self.inner.submit(call)


def _prepared(code: Path, blas_threads: int | None, task: Callable[[], Any]) -> Any:
    progress.to_stderr()
    plugins.search_in(code)
    threadpool_limits(blas_threads)
    return task()
