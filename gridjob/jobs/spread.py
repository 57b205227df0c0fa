"""A backfill on many workers. Each retraining period is a task of its own."""

from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from gridjob.errors import JobError
from gridjob.jobs.job import Job
from gridjob.jobs.logs import describe_failure, start_logging
from gridjob.jobs.work import Outcome, do_slots, publish_slots
from gridjob.jobs.workers import Pool
from gridjob.settings import Settings
from gridjob.slots import cutoff_of
from gridjob.store.database import Database, identity
from gridjob.store.project import configured_url
from gridjob.store.version import require_current_schema


@dataclass(frozen=True)
class Period:
    """It travels to a worker, so it holds no password: workers use their own environment's."""

    public_url: str
    database_identity: str
    settings: Settings
    slots: tuple[datetime, ...]
    restate: bool


def spread_slots(job: Job, slots: tuple[datetime, ...], pool: Pool, *, restate: bool) -> Outcome:
    if pool.is_local_and_alone or not slots:
        return do_slots(job, slots, restate=restate)
    with job.database.snapshot() as connection:
        database = job.database.address.public, identity(connection)
    periods = [
        Period(*database, job.settings, tuple(own), restate)
        for _, own in groupby(slots, lambda as_of: cutoff_of(as_of, job.settings))
    ]
    outcome = Outcome()
    with job.deadline.enforced(None):  # each worker keeps its own
        # The latest periods have the most to train on, and should not be left for last.
        for part in job.progress(pool.map(do_period, periods[::-1]), "Periods", len(periods)):
            outcome.add(part)
    do_slots(job, ())
    return outcome


def do_period(period: Period) -> Outcome:
    start_logging()
    limit = period.settings.operations.deadline
    try:
        job = Job(Database(configured_url() or period.public_url, limit), period.settings)
        with job.deadline.enforced(limit):
            with job.database.snapshot() as connection:
                if identity(connection) != period.database_identity:
                    raise JobError(f"Its database, {job.database.address.public}, is another one.")
                require_current_schema(connection)
            return publish_slots(job, period.slots, restate=period.restate)
    except Exception as error:
        failure = JobError(f"A worker failed: {describe_failure(error)}")
    # Raised out here, it takes no driver's error or traceback along to the scheduler.
    raise failure
