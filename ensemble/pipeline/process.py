"""A worker process that runs one task after another, and never outlives the process that began it.

joblib's own pools replace a worker that has grown, as any does that holds a network, and cannot
end one task. So only its way of starting a process is used, which needs no `__main__` guard.
"""

import gc
import importlib
import multiprocessing
import os
import queue
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection

import cloudpickle
from joblib.externals.loky.backend import get_context

from oof import own_code, progress
from oof.errors import OutfoldError
from oof.store.building import Builder
from oof.threads import set_threads

POLL_SECONDS = 0.2


class WorkerDied(OutfoldError):
    pass


class WorkerProcess:
    """`libraries` are imported at once, while the run may still be busy with other stages."""

    def __init__(self, environment: Mapping[str, str], libraries: Sequence[str] = ()) -> None:
        context = get_context()
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(
            target=_serve, args=(far_end, libraries), daemon=True, env=dict(environment)
        )
        self._process.start()
        far_end.close()

    def run(self, task: bytes, is_wanted: Callable[[], bool] = lambda: True) -> set[str]:
        """Run what `packed` gave, and return the packages that the worker has imported so far."""
        try:
            self._pipe.send_bytes(task)
            while not self._pipe.poll(POLL_SECONDS):
                if not (is_wanted() and self._process.is_alive()):
                    raise EOFError
            error, packages = self._pipe.recv()
        except (EOFError, OSError):
            self.kill()
            raise WorkerDied(
                "a worker died, perhaps for lack of memory; finished work is kept, so run again, "
                "with a lower --jobs or batch_size if it recurs"
            ) from None
        if error:
            raise error
        return packages

    def kill(self) -> None:
        if self._process.is_alive():
            _kill_children(self._process.pid)
            with suppress(OSError):  # it may just have ended
                os.kill(self._process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        self._process.join()


def packed(builder: Builder, code: own_code.Snapshot, threads: int | None) -> bytes:
    """The builder is packed apart, since unpacking it may import the user's code."""
    return cloudpickle.dumps((code, threads, cloudpickle.dumps(builder)))


def _serve(pipe: Connection, libraries: Sequence[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C the run ends its workers
    multiprocessing.current_process().daemon = False  # the user's code may start processes
    progress.to_stderr()
    tasks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(pipe, tasks), daemon=True).start()
    gc.disable()  # imports make many objects and no garbage
    for library in libraries:
        with suppress(Exception):  # the task will meet this error again, and report it
            importlib.import_module(library)
    gc.freeze()
    gc.enable()
    while True:
        error = _attempt(tasks.get())
        sys.stdout.flush()
        pipe.send((error, {name for name in list(sys.modules) if "." not in name}))


def _attempt(task: bytes) -> BaseException | None:
    try:
        code, threads, builder = cloudpickle.loads(task)
        own_code.activate(code)
        if threads:
            set_threads(threads)
        cloudpickle.loads(builder)(code.refuse_changes)
    except (OutfoldError, OSError) as error:
        return error
    except MemoryError:
        return MemoryError()
    except BaseException:  # as text, since not every exception can be sent
        return RuntimeError(f"in a worker:\n{traceback.format_exc()}")
    return None


def _listen(pipe: Connection, tasks: queue.SimpleQueue[bytes]) -> None:
    """On any system, the pipe closes when the run dies. A worker left over would hold a lock."""
    try:
        while True:
            tasks.put(pipe.recv_bytes())
    finally:
        _kill_children(os.getpid())
        os._exit(1)


def _kill_children(pid: int) -> None:
    """Such as a data loader's. No failure here may keep the worker itself alive."""
    with suppress(Exception):
        import psutil

        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
