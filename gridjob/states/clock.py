"""Times as whole microseconds since 1970, which NumPy compares exactly and quickly."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl

from gridjob.arrays import Ints
from gridjob.local_times import local_clock
from gridjob.settings import Settings

DAY = 86_400_000_000
YEAR_DAYS = 365.25
EARLIEST, LATEST = -(2**62), 2**62
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
TICK = timedelta(microseconds=1)


def ticks(value: datetime | timedelta) -> int:
    return (value - _EPOCH if isinstance(value, datetime) else value) // TICK


def moment(value: int) -> datetime:
    return _EPOCH + int(value) * TICK


def column_ticks(times: pl.Series, missing: int = EARLIEST) -> Ints:
    values = times.to_numpy().astype("datetime64[us]", copy=False)
    whole = values.view(np.int64)  # with no nulls, of polars' own memory
    return np.where(np.isnat(values), missing, whole) if times.has_nulls() else whole


def time_column(values: Ints) -> pl.Series:
    """Null for EARLIEST and LATEST."""
    missing = np.flatnonzero(np.abs(values) == LATEST)
    return pl.Series(values.copy()).scatter(missing, None).cast(pl.Datetime("us", "UTC"))


def day_number(day: date) -> int:
    return (day - _EPOCH.date()).days


def local_days(times: pl.Series, settings: Settings) -> Ints:
    return local_clock(times, settings.timezone).dt.date().cast(pl.Int64).to_numpy()
