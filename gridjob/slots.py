"""The calendar: which slots are due, and which are missing. Times in and out are UTC."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from gridjob.settings import Settings
from gridjob.settings.types import Period

_MONTHS = {"month": 1, "quarter": 3, "year": 12}
# Far enough from a period's start to land inside the next one, whatever the clocks did.
_STRIDE_HOURS = {"hour": 1, "day": 36, "week": 180, "month": 780, "quarter": 2244, "year": 8820}


def day_start(day: date, zone: ZoneInfo) -> datetime:
    """The first moment of a local day, also where a clock change skips or repeats midnight."""
    return datetime.combine(day, time(), zone).astimezone(UTC)


def period_start(moment: datetime, period: Period, zone: ZoneInfo) -> datetime:
    """The start of the local period that holds the moment."""
    if period == "hour":
        # Counted in elapsed time, so 02:00 happening twice is two slots.
        minutes = moment.astimezone(zone).replace(month=1, day=1).utcoffset() or timedelta()
        past = (moment - datetime(1970, 1, 1, tzinfo=UTC) + minutes) % timedelta(hours=1)
        return moment.astimezone(UTC) - past
    day = moment.astimezone(zone).date()
    if period == "week":
        day -= timedelta(days=day.weekday())
    elif period != "day":
        day = date(day.year, day.month - (day.month - 1) % _MONTHS[period], 1)
    return day_start(day, zone)


def next_slot(moment: datetime, settings: Settings) -> datetime:
    """The first slot after the moment."""
    period, zone = settings.schedule.score_every, settings.zone
    start = period_start(moment, period, zone)
    return period_start(start + timedelta(hours=_STRIDE_HOURS[period]), period, zone)


def slots_between(first: datetime, last: datetime, settings: Settings) -> tuple[datetime, ...]:
    """Every slot with first <= as_of <= last, oldest first."""
    slots = []
    slot = next_slot(first - timedelta(microseconds=1), settings)
    while slot <= last:
        slots.append(slot)
        slot = next_slot(slot, settings)
    return tuple(slots)


def expected_slots(first: datetime, now: datetime, settings: Settings) -> tuple[datetime, ...]:
    """From `first` to the end of next year, so that missed ones count while the job is down."""
    return slots_between(first, datetime(max(first, now).year + 2, 1, 1, tzinfo=UTC), settings)


def latest_due(now: datetime, settings: Settings) -> datetime:
    schedule = settings.schedule
    return period_start(now - schedule.wait_for_data, schedule.score_every, settings.zone)


def next_due_at(as_of: datetime, settings: Settings) -> datetime:
    """When the slot after this one falls due."""
    return next_slot(as_of, settings) + settings.schedule.wait_for_data


def cutoff_of(as_of: datetime, settings: Settings) -> datetime:
    """The moment as of which this slot's model is trained."""
    return period_start(as_of, settings.schedule.retrain_every, settings.zone)


def by_period(slots: Iterable[datetime], settings: Settings) -> dict[datetime, list[datetime]]:
    """The slots that share a model, by its cut-off."""
    periods: dict[datetime, list[datetime]] = {}
    for as_of in slots:
        periods.setdefault(cutoff_of(as_of, settings), []).append(as_of)
    return periods


def missing_slots(due: Iterable[datetime], done: Iterable[datetime]) -> tuple[datetime, ...]:
    """Due slots that are not yet published, newest first."""
    return tuple(sorted(set(due) - set(done), reverse=True))
