"""Attempts: each is in run_log, names itself in the logs, and has a deadline."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from datetime import datetime
from functools import partial
from time import sleep
from typing import TypeVar

import psycopg

from gridjob.runtime.job import Job
from gridjob.runtime.logs import current_run, describe_failure
from gridjob.store import runs
from gridjob.store.database import is_passing
from gridjob.store.runs import idle_session

Result = TypeVar("Result")
log = logging.getLogger(__name__)

_RETRY_AFTER_SECONDS = (1, 4, 15)
_session: ContextVar[int | None] = ContextVar("session")


@contextmanager
def sign_of_life(job: Job) -> Iterator[int | None]:
    """Holds one idle session for all attempts in the block. Its end shows that they were killed."""
    with ExitStack() as stack:
        if _session.get(0) == 0:
            retrying(partial(close_dead_attempts, job))
            pid = retrying(lambda: stack.enter_context(idle_session(job.database)))
            stack.callback(_session.reset, _session.set(pid))
        yield _session.get()


def close_dead_attempts(job: Job) -> None:
    with job.database.transaction() as connection:
        runs.close_dead_attempts(connection, job.settings)


@contextmanager
def attempt(job: Job, kind: runs.Kind, as_of: datetime) -> Iterator[int]:
    """Yields the run id. The block calls `runs.finish` where it stores its result."""
    with sign_of_life(job) as session:
        with job.database.transaction() as connection:
            run_id = runs.start(connection, kind, as_of, job.settings)
            runs.tie_to_session(connection, run_id, session)
        named = current_run.set(run_id)
        try:
            with job.deadline.step(partial(_close, job, run_id, "failed")):
                yield run_id
        except BaseException as error:
            # These say nothing against the work itself, so they do not use up its attempts.
            is_outside = is_passing(error) or not isinstance(error, Exception)
            _close(job, run_id, "interrupted" if is_outside else "failed", describe_failure(error))
            raise
        finally:
            current_run.reset(named)


def _close(job: Job, run_id: int, status: runs.Mishap, error: str) -> None:
    try:
        with job.database.transaction() as connection:
            runs.fail(connection, run_id, status, error)
    except psycopg.Error:
        log.warning("Could not record the failure. A later run will close this attempt.")


@contextmanager
def watched_run(job: Job, as_of: datetime) -> Iterator[None]:
    """Logs a run that cannot go on, and the first one after it that can. Others leave no row."""

    def record(error: str) -> None:
        try:
            with job.database.transaction() as connection:
                run_id = runs.start(connection, "run", as_of, job.settings)
                runs.fail(connection, run_id, "failed", error)
        except psycopg.Error:
            log.warning("Could not record the failure.")

    try:
        with job.deadline.step(record):
            yield
    except Exception as error:
        record(describe_failure(error))
        raise
    with job.database.transaction() as connection:
        if runs.last_run_failed(connection):
            runs.finish(connection, runs.start(connection, "run", as_of, job.settings))


def retrying(work: Callable[[], Result]) -> Result:
    """Does repeatable work, waiting out a short loss of the database or a clash with a loader."""
    for pause in _RETRY_AFTER_SECONDS:
        try:
            return work()
        except psycopg.Error as error:
            if not is_passing(error):
                raise
            log.warning("Interrupted; trying again in %s s: %s", pause, describe_failure(error))
            sleep(pause)
    return work()
