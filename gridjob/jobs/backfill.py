"""A backfill: the slots of a range of days, each done as it would have been then."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from gridjob.errors import InputError
from gridjob.jobs.run import require_feeders
from gridjob.runtime.job import Job
from gridjob.slots import day_start, latest_due, slots_between
from gridjob.store import ledger
from gridjob.store.inputs import extent
from gridjob.store.readiness import is_ready

MOST_SLOTS = 200_000
YEARS = range(1900, 2200)


@dataclass(frozen=True)
class Plan:
    slots: tuple[datetime, ...]  # to do, oldest first
    rows: int  # forecasts that they will hold
    replacing: int  # how many of them are published already
    skipped: dict[str, list[datetime]]  # by reason


def plan_backfill(job: Job, first: date, last: date, now: datetime, *, restate: bool) -> Plan:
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
    return Plan(tuple(slots), rows, sum(as_of in published for as_of in slots), dict(skipped))
