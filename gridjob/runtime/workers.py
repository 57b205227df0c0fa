"""Independent tasks, run in this process, on local processes or on a Dask cluster."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import (
    BrokenExecutor,
    Executor,
    Future,
    ThreadPoolExecutor,
    as_completed,
)
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TypeVar

from gridjob.errors import InputError, JobError
from gridjob.runtime.processes import beside_this_process, stoppable

Task = TypeVar("Task")
Result = TypeVar("Result")
log = logging.getLogger(__name__)

_MOST_DEATHS = 3
_CLUSTER_WAIT_SECONDS = 30


class Pool:
    """This process is one of the local workers."""

    def __init__(self, workers: int = 1, cluster: str | None = None) -> None:
        if cluster and workers > 1:
            raise InputError("Give --workers or --cluster, not both.")
        self.size, self.cluster = workers, cluster  # a Dask scheduler's address
        self._others: Executor | None = None
        self._running = ExitStack()

    @property
    def is_local_and_alone(self) -> bool:
        return self.size == 1 and not self.cluster

    @contextmanager
    def started(self, most_tasks: int, modules: Sequence[str] = ()) -> Iterator[None]:
        """Keeps the workers through the block. New local ones load these modules meanwhile."""
        if not self._others:
            self.size = max(1, min(self.size, most_tasks))
        if self._others or self.is_local_and_alone:
            yield
            return
        try:
            self._start(modules)
            yield
        finally:
            self._others = None
            self._running.close()

    def _start(self, modules: Sequence[str] = ()) -> None:
        if self.cluster:
            self._others, self.size = self._running.enter_context(_on_cluster(self.cluster))
        else:
            self._others = self._running.enter_context(beside_this_process(self.size, modules))

    def map(
        self,
        function: Callable[[Task], Result],
        tasks: Sequence[Task],
        here: Callable[[Task], Result] | None = None,
    ) -> Iterator[Result]:
        """Results as they finish. A task whose worker dies is run again, so it must be repeatable.

        The function and the tasks can be pickled and hold no password. This process calls `here`
        in place of the function, if that is given.
        """
        with self.started(len(tasks)):
            if self.is_local_and_alone or not tasks:
                yield from map(here or function, tasks)
                return
            if self.cluster:  # Dask replaces a dead worker by itself
                yield from _from_cluster([self._submit(function, task) for task in tasks])
                return
            left = dict(enumerate(tasks))
            for _ in range(_MOST_DEATHS + 1):
                try:
                    for number, result in self._shared(function, dict(left), here or function):
                        del left[number]
                        yield result
                    return
                except BrokenExecutor:
                    log.warning("A worker died. Its work will be done again.")
                    self._running.close()
                    self._start()
        raise JobError("Workers keep dying, perhaps for lack of memory. Try fewer --workers.")

    def _submit(self, function: Callable[[Task], Result], task: Task) -> Future[Result]:
        assert self._others
        return self._others.submit(function, task)

    def _shared(
        self,
        function: Callable[[Task], Result],
        tasks: dict[int, Task],
        here: Callable[[Task], Result],
    ) -> Iterator[tuple[int, Result]]:
        """Whoever is free takes the next task. This process is ready soonest, and has the first."""

        def elsewhere(task: Task) -> Result:
            return self._submit(partial(stoppable, function), task).result()

        # Tasks wait here, as a process pool would hand them out before a worker is free.
        queue, (first, *others) = ThreadPoolExecutor(self.size - 1), tasks
        try:
            futures = {queue.submit(elsewhere, tasks[number]): number for number in others}
            yield first, here(tasks[first])
            while futures:
                is_any_done = any(future.done() for future in futures)
                if not is_any_done and (own := next(filter(Future.cancel, futures), None)):
                    number = futures.pop(own)
                    yield number, here(tasks[number])
                else:
                    future = next(as_completed(futures))
                    yield futures.pop(future), future.result()
        finally:
            queue.shutdown(wait=False, cancel_futures=True)


@contextmanager
def _on_cluster(address: str) -> Iterator[tuple[Executor, int]]:
    """With the number of tasks that it can work on at once."""
    try:
        from distributed import Client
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
        yield client.get_executor(pure=False), sum(client.nthreads().values()) or 1


def _from_cluster(futures: Sequence[Future[Result]]) -> Iterator[Result]:
    from distributed import KilledWorker

    try:
        yield from (future.result() for future in as_completed(futures))
    except KilledWorker:
        raise JobError(
            "Dask workers keep dying on one task, perhaps for lack of memory. Give each more "
            "with --memory-limit, then run the same command again."
        ) from None
