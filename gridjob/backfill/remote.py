"""Sending parts of a job to workers, each of which opens the same database for itself."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from gridjob import pipeline
from gridjob.errors import InputError, JobError
from gridjob.runtime.attempts import retrying
from gridjob.runtime.job import Job
from gridjob.runtime.logs import describe_failure, start_logging
from gridjob.runtime.project import configured_url
from gridjob.runtime.workers import Pool
from gridjob.settings import Settings
from gridjob.store.database import Database
from gridjob.store.runs import has_token, new_token
from gridjob.store.version import require_current_schema

Result = TypeVar("Result")


def spread(
    job: Job, pool: Pool, parts: Sequence[Callable[[Job], Result]], title: str
) -> Iterator[Result]:
    """The parts' results, as they finish. Unless there is a cluster, the first is done here."""

    def here(part: Callable[[Job], Result]) -> Result:
        with job.deadline.enforced(job.settings.operations.deadline):
            return part(replace(job.silenced(), is_worker=True))

    with ExitStack() as stack:
        token = retrying(lambda: stack.enter_context(new_token(job.database)))
        stack.enter_context(job.deadline.enforced(None))  # each part keeps its own
        remote = RemoteJob.of(job, token, on_cluster=bool(pool.cluster))
        results = pool.map(remote.do, parts, here)
        yield from job.progress(results, title, len(parts))


@dataclass(frozen=True)
class RemoteJob:
    """It travels to a worker, so it holds no password: workers use their own environment's."""

    url_without_secrets: str
    prefers_configured_url: bool
    token: str
    settings: Settings
    log_level: int

    @classmethod
    def of(cls, job: Job, token: str, *, on_cluster: bool) -> "RemoteJob":
        address = job.database.address
        prefers = on_cluster or address.url == configured_url()
        return cls(address.without_secrets, prefers, token, job.settings, pipeline.log.level)

    def do(self, part: Callable[[Job], Result]) -> Result:
        start_logging()
        pipeline.log.setLevel(self.log_level)
        limit = self.settings.operations.deadline
        url = (self.prefers_configured_url and configured_url()) or self.url_without_secrets
        try:
            job = Job(Database(url, limit), self.settings, is_worker=True)
            with job.deadline.enforced(limit), job.connected() as job:
                retrying(partial(self._require_same_database, job.database))
                return part(job)
        except InputError as error:
            failure: JobError = InputError(describe_failure(error))
        except Exception as error:
            failure = JobError(f"A worker failed: {describe_failure(error)}")
        # Raised out here, it takes no driver's error or traceback along to the scheduler.
        raise failure

    def _require_same_database(self, database: Database) -> None:
        with database.snapshot() as connection:
            require_current_schema(connection)
            if not has_token(connection, self.token):
                raise JobError(f"Its database, {database.address.public}, is another one.")
