"""Local worker processes: starting them, and ending them with their parent."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import (
    Executor,
    ProcessPoolExecutor,
)
from contextlib import contextmanager
from typing import NoReturn, TypeVar

from gridjob.runtime.capacity import usable_cores
from gridjob.runtime.loading import preload

Task = TypeVar("Task")
Result = TypeVar("Result")

_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "POLARS_MAX_THREADS",
)


@contextmanager
def beside_this_process(workers: int, modules: Sequence[str]) -> Iterator[Executor]:
    # Libraries read these when they load, so a worker must be born with them.
    added = [name for name in _THREAD_LIMITS if name not in os.environ]
    os.environ.update(dict.fromkeys(added, str(max(1, usable_cores() // workers))))
    before = set(multiprocessing.active_children())
    spawn = multiprocessing.get_context("spawn")
    executor = ProcessPoolExecutor(workers - 1, spawn, _become_worker, (modules,))
    try:
        for _ in range(workers - 1):
            executor.submit(os.getpid)  # a process starts only once there is a task for it
        yield executor
    finally:
        # Idle ones too: unloading the libraries would take them half a second.
        for worker in set(multiprocessing.active_children()) - before:
            worker.terminate()
        executor.shutdown(cancel_futures=True)
        for name in added:
            del os.environ[name]


def _become_worker(modules: Sequence[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends it, and says so once
    _end_with_parent()
    preload(modules)


def stoppable(function: Callable[[Task], Result], task: Task) -> Result:
    """On SIGTERM the task winds up as on Ctrl-C, so that it is not taken for killed."""

    def interrupt(*_: object) -> NoReturn:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, interrupt)
    try:
        return function(task)
    except KeyboardInterrupt:
        os._exit(1)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _end_with_parent() -> None:
    """A worker whose parent was killed would wait for tasks for ever."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
