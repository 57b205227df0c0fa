"""The past times that a model learns from."""

from datetime import datetime, timedelta

from gridjob.settings import Settings
from gridjob.slots import day_start

# How far before its cut-off a model's earliest training state may lie.
TRAINING_SPAN = timedelta(days=5 * 365)
_MONTH = 30


def training_horizons(settings: Settings) -> list[int]:
    """Those asked for and, where all of them are long, a short one to extend from."""
    asked = settings.forecast.horizons_days
    shorter = [days for days in (7, 30) if 2 * days < asked[0] > 30]
    return [*shorter[-1:], *asked]


def training_step(settings: Settings) -> int:
    """About how many days lie between two training states."""
    shortest, period = training_horizons(settings)[0], settings.schedule.score_every
    if shortest >= 28:
        return _MONTH if period in ("month", "quarter") else 14
    return 3 if shortest < 7 and period != "week" else 7


def training_times(cutoff: datetime, settings: Settings) -> list[datetime]:
    """Local midnights whose shortest horizon has closed, oldest first, and then the cut-off.

    They fall on the weekday or the day of the month that slots do. Load, work and reporting follow
    the calendar, so a state on another day is not quite like those that will be scored.
    """
    today, step = cutoff.astimezone(settings.zone).date(), training_step(settings)
    backs = range(training_horizons(settings)[0], TRAINING_SPAN.days)
    days = [today - timedelta(days=back) for back in backs]
    if step == _MONTH:
        days = [day for day in days if day.day == 1]
    else:
        to_monday = days[0].weekday() if settings.schedule.score_every == "week" else 0
        days = days[to_monday::step]
    return [*(day_start(day, settings.zone) for day in reversed(days)), cutoff]
