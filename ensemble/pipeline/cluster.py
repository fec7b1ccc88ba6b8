"""A Dask cluster, for heavy stages and for stackers. `remote.py` is what runs on its workers."""

import logging
import os
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle

from ensemble.pipeline import remote
from ensemble.pipeline.pool import TENSORFLOW
from ensemble.pipeline.process import packed
from oof.errors import OutfoldError
from oof.own_code import Snapshot
from oof.store import Stage
from oof.store.building import Builder

CONNECT_SECONDS = 5
NO_WORKER_SECONDS = 20  # time for a worker to be restarted
KEPT = "finished work is kept"
log = logging.getLogger("outfold")


class Cluster(Executor):
    """Connects at once. If the scheduler or the last worker is lost, every open task fails."""

    def __init__(self, address: str, work: Path, code: Snapshot) -> None:
        self._address, self._code = address, code
        self._open: set[Future[Any]] = set()
        self._lock, self._closed, self._lost = threading.Lock(), threading.Event(), ""
        with ExitStack() as opened:
            opened.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", "Sending large graph")
            self._client = _connect(address, opened)
            check_workers(self._client, work)
            self._opened = opened.pop_all()
        self._tasks = self._client.get_executor(pure=False)
        threading.Thread(target=self._watch, daemon=True).start()

    def submit(self, task: Callable[..., Any], /, *args: Any, **keywords: Any) -> Future[Any]:
        call = cloudpickle.dumps(partial(task, *args, **keywords))
        return self._send(remote.call, self._code, call)

    def choose(self, ready: Sequence[Stage]) -> Stage | None:
        return next(iter(ready), None)

    def start(self, stage: Stage, builder: Builder) -> Future[None]:
        # Stages share a process if they share the user's code, and do not mix the frameworks.
        token = self._code.token + "".join(TENSORFLOW.intersection(stage.libraries))
        return self._send(remote.build, token, packed(builder, self._code, None))

    def release(self) -> None:
        """The cluster's workers free their own memory."""

    def close(self) -> None:
        """The scheduler cancels the tasks of a client that has left."""
        self._closed.set()
        self._opened.close()

    def _send(self, function: Callable[..., Any], *args: Any) -> Future[Any]:
        ours: Future[Any] = Future()
        ours.set_running_or_notify_cancel()
        with self._lock:
            if self._lost:
                raise OutfoldError(self._lost)
            self._open.add(ours)
        try:
            theirs = self._tasks.submit(function, remote.OUTFOLD, *args)
        except Exception as error:  # Dask has several for a lost connection
            raise OutfoldError(self._no_scheduler) from error
        # Dask calls back from its event loop, which must not wait for the runner.
        settle = threading.Thread(target=self._settle, args=(ours, theirs), daemon=True)
        theirs.add_done_callback(lambda _: settle.start())
        return ours

    def _settle(self, ours: Future[Any], theirs: Future[Any]) -> None:
        from distributed import KilledWorker

        if theirs.cancelled():  # only a lost scheduler does that
            return self._fail_all(self._no_scheduler)
        with self._lock:
            if ours not in self._open:
                return None
            self._open.remove(ours)
        if isinstance(error := theirs.exception(), KilledWorker):
            error = OutfoldError(f"one task killed several workers; give them more memory; {KEPT}")
        return ours.set_exception(error) if error else ours.set_result(theirs.result())

    def _watch(self) -> None:
        alone_since = None
        while not self._closed.wait(1):
            try:
                workers = self._client.nthreads(callback_timeout=4 * NO_WORKER_SECONDS)
            except Exception:  # Dask has several for a lost connection
                return self._fail_all(self._no_scheduler)
            if workers or not self._open:
                alone_since = None
            elif alone_since is None:
                alone_since = time.monotonic()
                log.warning(f"No worker is left; waiting {NO_WORKER_SECONDS} s for one")
            elif time.monotonic() - alone_since > NO_WORKER_SECONDS:
                return self._fail_all(f"no worker is left; start one and run again; {KEPT}")
        return None

    def _fail_all(self, problem: str) -> None:
        with self._lock:
            tasks, self._open, self._lost = self._open, set(), self._lost or problem
        for task in tasks:
            task.set_exception(OutfoldError(self._lost))

    @property
    def _no_scheduler(self) -> str:
        return f"the scheduler at {self._address} is gone; start it and run again; {KEPT}"


def _connect(address: str, opened: ExitStack) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise OutfoldError('--scheduler needs Dask: pip install ".[dask]" in the clone') from error
    for name in ("distributed.client", "distributed.batched"):  # they log a loss as a traceback
        opened.callback((logger := logging.getLogger(name)).setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        problem = f"no scheduler answers at {address}; start `dask scheduler`, or correct it"
        raise OutfoldError(problem) from error
    opened.callback(_leave, client)
    return client


def _leave(client: Any) -> None:
    with suppress(OSError):  # the scheduler may be gone
        client.close()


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
