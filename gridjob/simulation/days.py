"""The simulator's clock: UTC days since 1970. A fraction is a time of day."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from gridjob.arrays import Floats, Ints

YEAR = 365.25
_EPOCH = date(1970, 1, 1)
_HOTTEST_DAY = 200  # 20 July


def day_number(day: date) -> int:
    return (day - _EPOCH).days


def date_of(day: int) -> date:
    return _EPOCH + timedelta(days=day)


def timestamps(times: Floats | Ints) -> pl.Series:
    """Whole seconds, rounded down so that nothing moves to the next day. NaN becomes null."""
    seconds = pl.Series(np.floor(times * 86400.0 + 1e-4), nan_to_null=True).cast(pl.Int64)
    return (seconds * 1_000_000).cast(pl.Datetime("us", "UTC"))


def time_of_day(rng: np.random.Generator, count: int) -> Floats:
    return rng.integers(0, 86400, count) / 86400


def summer(day: int | Ints) -> Floats:
    """1 at the height of summer, -1 in the depth of winter."""
    return np.cos(2 * np.pi * (day - _HOTTEST_DAY) / YEAR)
