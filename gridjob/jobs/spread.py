"""A backfill on many workers. Each retraining period is a task of its own."""

from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from gridjob.errors import JobError
from gridjob.jobs.work import Outcome, do_slots, publish_slots
from gridjob.runtime.attempts import retrying
from gridjob.runtime.job import Job
from gridjob.runtime.logs import describe_failure, start_logging
from gridjob.runtime.project import configured_url
from gridjob.runtime.workers import Pool
from gridjob.settings import Settings
from gridjob.slots import cutoff_of
from gridjob.store.database import Database
from gridjob.store.processes import has_token, new_token
from gridjob.store.version import require_current_schema


@dataclass(frozen=True)
class Period:
    """It travels to a worker, so it holds no password: workers use their own environment's."""

    url_without_secrets: str
    token: str
    settings: Settings
    slots: tuple[datetime, ...]
    restate: bool


def spread_slots(job: Job, slots: tuple[datetime, ...], pool: Pool, *, restate: bool) -> Outcome:
    if pool.is_local_and_alone or not slots:
        return do_slots(job, slots, restate=restate)
    with new_token(job.database) as token:
        periods = [
            Period(job.database.address.without_secrets, token, job.settings, tuple(own), restate)
            for _, own in groupby(slots, lambda as_of: cutoff_of(as_of, job.settings))
        ]
        outcome = _do_periods(job, periods, pool)
    do_slots(job, ())
    return outcome


def _do_periods(job: Job, periods: list[Period], pool: Pool) -> Outcome:
    outcome, unfinished, evaluated = Outcome(), [period.slots[0] for period in periods], None
    with job.deadline.enforced(None):  # each worker keeps its own
        for first, part in job.progress(pool.map(do_period, periods), "Periods", len(periods)):
            outcome.add(part)
            unfinished.remove(first)
            # An evaluation needs every earlier slot, so they go in order, behind the workers.
            whole = [as_of for as_of in outcome.published if unfinished and as_of < unfinished[0]]
            if whole and max(whole) != evaluated:
                _evaluate(job, evaluated := max(whole))
    return outcome


def _evaluate(job: Job, until: datetime) -> None:
    from gridjob.jobs.evaluate_slots import evaluate_slots

    quiet = Job(job.database, job.settings, deadline=job.deadline)  # one progress bar at a time
    with job.deadline.enforced(job.settings.operations.deadline):
        retrying(lambda: evaluate_slots(quiet, until))


def do_period(period: Period) -> tuple[datetime, Outcome]:
    """The period's first slot, and how it went."""
    start_logging()
    limit = period.settings.operations.deadline
    try:
        database = Database(configured_url() or period.url_without_secrets, limit)
        job = Job(database, period.settings, is_worker=True)
        with job.deadline.enforced(limit):
            with job.database.snapshot() as connection:
                require_current_schema(connection)
                if not has_token(connection, period.token):
                    raise JobError(f"Its database, {job.database.address.public}, is another one.")
            return period.slots[0], publish_slots(job, period.slots, restate=period.restate)
    except Exception as error:
        failure = JobError(f"A worker failed: {describe_failure(error)}")
    # Raised out here, it takes no driver's error or traceback along to the scheduler.
    raise failure
