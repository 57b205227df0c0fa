"""A backfill: which slots of a range of days to do, and spreading their periods over workers."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from gridjob.errors import InputError, JobError
from gridjob.pipeline import Outcome, do_slots, publish_slots, require_feeders
from gridjob.runtime.attempts import retrying
from gridjob.runtime.job import Job
from gridjob.runtime.logs import describe_failure, start_logging
from gridjob.runtime.project import configured_url
from gridjob.runtime.workers import Pool
from gridjob.settings import Settings
from gridjob.slots import by_period, day_start, latest_due, slots_between
from gridjob.steps.evaluate import evaluate_slots
from gridjob.store import ledger
from gridjob.store.database import Database
from gridjob.store.inputs import extent
from gridjob.store.ledger import is_ready
from gridjob.store.runs import has_token, new_token
from gridjob.store.version import require_current_schema

MOST_SLOTS = 200_000
YEARS = range(1900, 2200)


@dataclass(frozen=True)
class Backfill:
    slots: tuple[datetime, ...]  # to do, oldest first
    rows: int  # forecasts that they will hold
    replacing: int  # how many of them are published already
    skipped: dict[str, list[datetime]]  # by reason


def plan_backfill(job: Job, first: date, last: date, now: datetime, *, restate: bool) -> Backfill:
    settings = job.settings
    if last < first:
        raise InputError(f"--to {last} is before --from {first}.")
    if first.year not in YEARS or last.year not in YEARS:
        raise InputError(f"--from and --to must lie in the years {YEARS[0]} to {YEARS[-1]}.")
    start = day_start(first, settings.zone)
    end = day_start(last + timedelta(days=1), settings.zone) - timedelta(microseconds=1)
    if settings.schedule.score_every == "hour" and end - start > timedelta(hours=MOST_SLOTS):
        raise InputError(f"A backfill takes at most {MOST_SLOTS:,} slots. Shorten the range.")
    expected = slots_between(start, end, settings)
    latest = latest_due(now, settings)
    with job.database.snapshot() as connection:
        require_feeders(connection, settings)
        published = ledger.published_slots(connection, start, end)
        live_since = ledger.live_since(connection)
        is_waiting = latest in expected and not is_ready(connection, latest, settings)
        first_fault = extent.first_fault_at(connection, settings)
        in_service = extent.feeders_in_service(connection, expected, settings)

    def reason_to_skip(as_of: datetime) -> str | None:
        if as_of > latest:
            return "not yet due"
        if published.get(as_of) == settings.hash and not restate:
            return "already done (--restate does them again)"
        # A trial of other settings, or a forgotten --config, must not replace what crews went by.
        if as_of in published and live_since and as_of >= live_since and not restate:
            return "published on schedule under other settings (--restate replaces them)"
        if as_of == latest and is_waiting:
            return "waiting for operations.ready_when"
        if first_fault and as_of <= first_fault:
            return f"before the fault records begin ({job.local(first_fault)})"
        return None if in_service[as_of] else "with no feeder in service"

    slots: list[datetime] = []
    skipped: dict[str, list[datetime]] = defaultdict(list)
    for as_of in expected:
        reason = reason_to_skip(as_of)
        (skipped[reason] if reason else slots).append(as_of)
    rows = sum(in_service[as_of] for as_of in slots) * len(settings.forecast.horizons_days)
    return Backfill(tuple(slots), rows, sum(as_of in published for as_of in slots), dict(skipped))


@dataclass(frozen=True)
class PeriodTask:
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
            PeriodTask(
                job.database.address.without_secrets, token, job.settings, tuple(own), restate
            )
            for own in by_period(slots, job.settings).values()
        ]
        outcome = _do_periods(job, periods, pool)
    do_slots(job, ())
    return outcome


def _do_periods(job: Job, periods: list[PeriodTask], pool: Pool) -> Outcome:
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
    quiet = Job(job.database, job.settings, deadline=job.deadline)  # one progress bar at a time
    with job.deadline.enforced(job.settings.operations.deadline):
        retrying(lambda: evaluate_slots(quiet, until))


def do_period(period: PeriodTask) -> tuple[datetime, Outcome]:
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
