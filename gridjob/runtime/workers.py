"""Independent tasks, run in this process, on local processes or on a Dask cluster."""

import logging
import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from gridjob.errors import InputError, JobError

Task = TypeVar("Task")
Result = TypeVar("Result")
log = logging.getLogger(__name__)

_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "POLARS_MAX_THREADS",
)
_MOST_DEATHS = 3
_CLUSTER_WAIT_SECONDS = 30


@dataclass(frozen=True)
class Pool:
    workers: int = 1
    cluster: str | None = None  # a Dask scheduler's address

    def __post_init__(self) -> None:
        if self.cluster and self.workers > 1:
            raise InputError("Give --workers or --cluster, not both.")

    @property
    def is_local_and_alone(self) -> bool:
        return self.workers == 1 and not self.cluster

    def map(self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
        """Results as they finish. A task whose worker dies is run again, so it must be repeatable.

        The function is a module's own, and tasks can be pickled and hold no password.
        """
        if self.is_local_and_alone:
            yield from map(function, tasks)
            return
        left = dict(enumerate(tasks))
        for _ in range(_MOST_DEATHS + 1):
            if not left:
                return
            try:
                with self._executor(len(left)) as executor:
                    futures = {executor.submit(function, task): n for n, task in left.items()}
                    for future in as_completed(futures):
                        yield future.result()
                        del left[futures[future]]
            except BrokenExecutor:  # Dask replaces a dead worker by itself
                log.warning("A worker died. Its work will be done again.")
        if left:
            raise JobError("Workers keep dying, perhaps for lack of memory. Try fewer --workers.")

    @contextmanager
    def _executor(self, n_tasks: int) -> Iterator[Executor]:
        pool = _on_cluster(self.cluster) if self.cluster else _here(min(self.workers, n_tasks))
        with pool as executor:
            yield executor


@contextmanager
def _here(workers: int) -> Iterator[Executor]:
    # Libraries read these when they load, so a worker must be born with them.
    added = [name for name in _THREAD_LIMITS if name not in os.environ]
    os.environ.update(dict.fromkeys(added, str(max(1, (os.cpu_count() or 1) // workers))))
    executor = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _end_with_parent)
    try:
        yield executor
    except BaseException:
        for worker in multiprocessing.active_children():
            worker.terminate()
        raise
    finally:
        executor.shutdown(cancel_futures=True)
        for name in added:
            del os.environ[name]


def _end_with_parent() -> None:
    """A worker whose parent was killed would wait for tasks for ever."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


@contextmanager
def _on_cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("--cluster needs Dask. Install gridjob with its extra: [dask]") from None
    try:
        client = Client(address, timeout=_CLUSTER_WAIT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise JobError(f"No Dask scheduler answers at {address}.") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_CLUSTER_WAIT_SECONDS)
        except TimeoutError:
            raise JobError(f"The Dask scheduler at {address} has no workers.") from None
        try:
            yield client.get_executor(pure=False)
        except KilledWorker:
            raise JobError(
                "Dask workers keep dying on one task, perhaps for lack of memory. Give each more "
                "with --memory-limit, then run the same command again."
            ) from None
