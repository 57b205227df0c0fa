"""Which rows states need. The bounds keep a run's cost from growing with the age of the records."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from gridjob.settings import Settings
from gridjob.slots import day_start

# Readings are summed up over these windows, in days, before they leave the database.
READING_WINDOWS = (7, 28)
# Faults are few and say the most, so all of them are read.
LOOKBACK: Mapping[str, timedelta] = {
    "alarm_event": timedelta(days=365),
    "maintenance": timedelta(days=3 * 365),
    "grid_state": timedelta(days=READING_WINDOWS[-1]),
    "weather": timedelta(days=READING_WINDOWS[-1]),
}

# How far before its cut-off a model's earliest training state may lie.
TRAINING_SPAN = timedelta(days=5 * 365)


def training_horizons(settings: Settings) -> list[int]:
    """Those asked for and, where all of them are long, a short one to extend from."""
    asked = settings.forecast.horizons_days
    helpers = [days for days in (7, 30) if 2 * days < asked[0] > 30]
    return [*helpers[-1:], *asked]


def training_step(shortest_horizon: int) -> int:
    """The days between two training states."""
    return 3 if shortest_horizon < 7 else 7 if shortest_horizon < 28 else 14


def training_times(cutoff: datetime, settings: Settings) -> list[datetime]:
    """Local midnights whose shortest horizon has closed, oldest first, and then the cut-off."""
    today, shortest = cutoff.astimezone(settings.zone).date(), training_horizons(settings)[0]
    backs = reversed(range(shortest, TRAINING_SPAN.days, training_step(shortest)))
    return [*(day_start(today - timedelta(days=back), settings.zone) for back in backs), cutoff]
