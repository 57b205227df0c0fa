"""A backfill: which slots of a range of days to do, and on how many workers.

It loads none of the computation, so that workers can be started before this process does.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from gridjob.errors import InputError
from gridjob.runtime.capacity import affordable_workers
from gridjob.runtime.job import Job
from gridjob.settings import Settings
from gridjob.slots import by_period, day_start, latest_due, slots_between
from gridjob.store import ledger
from gridjob.store.database import spare_connections
from gridjob.store.inputs import extent
from gridjob.store.ledger import is_ready

MOST_SLOTS = 200_000
YEARS = range(1900, 2200)
# What every worker loads, as it starts.
MODULES = ("gridjob.backfill.spread", "gridjob.forecasting.training", "gridjob.planning.slot_rows")
# A worker takes about as long to start as a small grid takes for either of these.
_PERIODS_WORTH_A_WORKER, _SLOTS_WORTH_A_WORKER = 3, 40
# With five years of every input. Large grids are read a stretch at a time, which caps it.
_BYTES_A_WORKER, _BYTES_A_FEEDER, _MOST_BYTES = 650_000_000, 300_000, 1_700_000_000
# Each worker holds two connections, and three quarters of the spare ones are left to others.
_SPARE_CONNECTIONS_A_WORKER = 8


@dataclass(frozen=True)
class Backfill:
    slots: tuple[datetime, ...]  # to do, oldest first
    rows: int  # forecasts that they will hold
    feeders: int  # in the slot with the most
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
        extent.require_feeders(connection, settings)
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
    feeders = [in_service[as_of] for as_of in slots]
    return Backfill(
        slots=tuple(slots),
        rows=sum(feeders) * len(settings.forecast.horizons_days),
        feeders=max(feeders, default=0),
        replacing=sum(as_of in published for as_of in slots),
        skipped=dict(skipped),
    )


def default_workers(job: Job, plan: Backfill) -> int:
    with job.database.snapshot() as connection:
        connected = spare_connections(connection) // _SPARE_CONNECTIONS_A_WORKER
    return max(1, min(connected, workers_for(plan.slots, plan.feeders, job.settings)))


def workers_for(slots: Sequence[datetime], feeders: int, settings: Settings) -> int:
    """As many as have enough to do, and fit this machine."""
    periods = len(by_period(slots, settings))
    busy = int(periods / _PERIODS_WORTH_A_WORKER + len(slots) / _SLOTS_WORTH_A_WORKER)
    bytes_each = min(_BYTES_A_WORKER + feeders * _BYTES_A_FEEDER, _MOST_BYTES)
    return max(1, min(busy, affordable_workers(bytes_each)))
