"""Observed and forecast weather by area and local day, whether the rows are hourly or daily.

The last two axes of every array of values are the column and the statistic. NaN is unknown.
Days are counted from 1970. A lead is the days from the local day of issue to the day forecast.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np
import polars as pl

from gridjob.arrays import Floats, Ints, Mask
from gridjob.inputs import WEATHER, WEATHER_FORECAST, Feed
from gridjob.local_times import local_clock
from gridjob.settings import Settings
from gridjob.states.clock import TICK, day_number, local_days
from gridjob.states.features import is_wanted
from gridjob.states.fleet import Values, places
from gridjob.states.knowledge import known_at
from gridjob.states.records import Records

STATISTICS = ("mean", "highest", "lowest")  # of a daily row, all three are its value
MEAN, HIGHEST, LOWEST = range(3)
RECENT_DAYS = WEATHER.lookback.days - 2
DAYS_AHEAD = 8  # today, and the seven days after it
LONGEST_LEAD = DAYS_AHEAD + WEATHER_FORECAST.fewest_silent_days
_MOST_OF_A_DAY = timedelta(hours=18)


@dataclass(frozen=True)
class WeatherHistory:
    """All that training may know, from `first_day` up to the day before the cut-off's."""

    areas: tuple[str, ...]
    columns: tuple[str, ...]
    first_day: int
    observed: Values  # by area and day
    forecast: Values  # by area, day and lead, from 0 to DAYS_AHEAD


class DailyWeather:
    """The records' weather, ready to be asked about any moment that they were read for."""

    def __init__(self, records: Records, settings: Settings) -> None:
        self.settings, self._parts = settings, records.weather_days
        names = (name for parts in self._parts.values() for name in parts.columns)
        self.columns = tuple(sorted({name[4:] for name in names if name.startswith("sum ")}))

    def day_of(self, moment: datetime) -> int:
        return day_number(moment.astimezone(self.settings.zone).date())

    def days(self, feed: Feed, as_of: datetime, first: int, end: int) -> pl.DataFrame:
        """The whole days from `first` to before `end`, as known at `as_of`, older issues first."""
        parts = self._parts[feed.name].filter(pl.col("day").is_between(first - 1, end + 1))
        parts = parts.filter(known_at(feed, parts, as_of, self.settings))
        days = _whole_days(parts, feed, self.settings)
        return days.filter(pl.col("day").is_between(first, end - 1)).sort(feed.clock, "last_at")

    def filled(self, days: pl.DataFrame, cells: tuple[Ints, ...], *shape: int) -> Values:
        """The days' values in their cells. The last that has a column's value is kept."""
        values = np.full((*shape, len(self.columns), len(STATISTICS)), np.nan, np.float32)
        flat = values.reshape(int(np.prod(shape)), *values.shape[-2:])
        cell = np.ravel_multi_index(cells, shape) if len(days) else np.zeros(0, np.int64)
        for place, name in enumerate(self.columns):
            if f"n {name}" in days.columns:
                n = days[f"n {name}"].to_numpy()
                rows = np.flatnonzero(2 * n > days["n_rows"].to_numpy())[::-1]
                rows = rows[np.unique(cell[rows], return_index=True)[1]]
                own = days.select(f"sum {name}", f"max {name}", f"min {name}").to_numpy()[rows]
                own[:, MEAN] /= n[rows]
                flat[cell[rows], place] = own
        return values


class Weather:
    """The weather as known at one moment. It is worked out when first asked for."""

    def __init__(self, daily: DailyWeather, as_of: datetime, areas: pl.Series, stale: Mask) -> None:
        """`areas` and `stale` have a row for each of the state's feeders."""
        self._daily, self._as_of = daily, as_of
        self.columns, self.today = daily.columns, daily.day_of(as_of)
        self.areas: tuple[str, ...] = tuple(areas.drop_nulls().unique().sort())
        self.area: Ints = places(areas, self.areas).astype(np.int64)  # by feeder; -1 for none
        # By area: its forecasts have stopped coming.
        self.stale: Mask = np.isin(np.arange(len(self.areas)), self.area[stale])

    @cached_property
    def observed(self) -> Values:
        """By area and day, for the RECENT_DAYS that end with yesterday."""
        first = self.today - RECENT_DAYS
        days = self._daily.days(WEATHER, self._as_of, first, self.today)
        return self._daily.filled(*_placed(days, self.areas, first), len(self.areas), RECENT_DAYS)

    @cached_property
    def forecast(self) -> Values:
        """By area and day, for DAYS_AHEAD from today on: the newest forecast of each."""
        return self._daily.filled(*self._newest, len(self.areas), DAYS_AHEAD)

    @cached_property
    def forecast_of_yesterday(self) -> Values:
        """By area. A daily feed's observation of it may be yet to come."""
        days = self._daily.days(WEATHER_FORECAST, self._as_of, self.today - 1, self.today)
        days = days.filter(pl.col("issue_day") >= self.today - 2)
        placed = _placed(days, self.areas, self.today - 1)
        return self._daily.filled(*placed, len(self.areas), 1)[:, 0]

    @cached_property
    def lead(self) -> Floats:
        """That of each area's and day's forecast."""
        lead, (days, cells) = np.full((len(self.areas), DAYS_AHEAD), np.inf), self._newest
        np.minimum.at(lead, cells, (days["day"] - days["issue_day"]).to_numpy().clip(0))
        return np.where(np.isnan(self.forecast).all(axis=(2, 3)), np.nan, lead)

    @cached_property
    def _newest(self) -> tuple[pl.DataFrame, tuple[Ints, ...]]:
        days = self._daily.days(WEATHER_FORECAST, self._as_of, self.today, self.today + DAYS_AHEAD)
        stale = [area for area, is_stale in zip(self.areas, self.stale, strict=True) if is_stale]
        is_fresh = pl.col("issue_day") >= self.today - WEATHER_FORECAST.fewest_silent_days
        days = days.filter(is_fresh, ~pl.col("area").is_in(stale))
        return _placed(days, self.areas, self.today)


def weather_history(records: Records, settings: Settings) -> WeatherHistory:
    """The observed days, and the forecasts that were made of them, as known at `records.as_of`."""
    daily = DailyWeather(records, settings)
    end = daily.day_of(records.as_of)
    seen, told = (daily.days(feed, records.as_of, 0, end) for feed in (WEATHER, WEATHER_FORECAST))
    told = told.with_columns(lead=pl.col("day") - pl.col("issue_day"))
    told = told.filter(pl.col("lead").is_between(0, DAYS_AHEAD))
    areas = tuple(sorted({*seen["area"].unique(), *told["area"].unique()}))
    first = int(np.append(seen["day"], told["day"]).min(initial=end))
    shape, (told, cells) = (len(areas), end - first), _placed(told, areas, first)
    observed = daily.filled(*_placed(seen, areas, first), *shape)
    forecast = daily.filled(told, (*cells, told["lead"].to_numpy()), *shape, DAYS_AHEAD + 1)
    return WeatherHistory(areas, daily.columns, first, observed, forecast)


def measured(kinds: Sequence[tuple[str, bool]], settings: Settings) -> list[str]:
    """Of (column, whether it holds numbers), the columns that are summed up by day."""
    chosen = settings.features
    return [
        n
        for n, is_number in kinds
        if is_number and is_wanted(n, chosen) and n not in chosen.nominal
    ]


def weather_days(feed: Feed, rows: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """See Records.weather_days. These parts serve local midnights, and the moment of the rows."""
    names = measured([(name, kind.is_numeric()) for name, kind in rows.schema.items()], settings)
    at, wait = str(feed.period_end), settings.schedule.wait_for_data
    rows = rows.filter(pl.any_horizontal(False, *(pl.col(n).is_not_null() for n in names)))
    rows = rows.drop_nulls(at).sort(feed.clock, "recorded_at")
    known = rows.select(pl.max_horizontal(feed.clock, pl.col("recorded_at") - wait - TICK))
    # No column's name holds a zero byte, so these cannot collide with the user's.
    keys = {
        "\0day": local_days(rows[at] - TICK, settings),
        "\0issue_day": local_days(rows[feed.clock], settings) * (feed == WEATHER_FORECAST),
        "\0known": local_days(known.to_series(), settings),
    }
    rows = rows.with_columns(pl.Series(name, key) for name, key in keys.items())
    rows = rows.unique([feed.owner, at, *keys], keep="last")
    parts = rows.group_by(feed.owner, *keys).agg(
        pl.max(feed.clock, "recorded_at"),
        pl.min(at).alias("first_at"),
        pl.max(at).alias("last_at"),
        pl.len().cast(pl.Int64).alias("n_rows"),
        pl.col(names).count().cast(pl.Int64).name.prefix("n "),
        *(getattr(pl.col(names), how)().name.prefix(f"{how} ") for how in ("sum", "max", "min")),
    )
    renamed = {feed.owner: "area", "\0day": "day", "\0issue_day": "issue_day"}
    return parts.drop("\0known").rename(renamed)


def joined(parts: pl.DataFrame, feed: Feed) -> pl.DataFrame:
    """One row for each area, day of issue and day."""
    days = parts.sort(feed.clock, "recorded_at").group_by("area", "issue_day", "day")
    if feed == WEATHER_FORECAST:  # a later part replaces an earlier one that is no fuller
        return days.agg(pl.all().sort_by("n_rows", maintain_order=True).last())
    highest = pl.col(feed.clock, "recorded_at", "last_at", "^max .*$")
    return days.agg(
        highest.max(),
        pl.col("first_at", "^min .*$").min(),
        pl.col("n_rows", "^(n|sum) .*$").sum(),
    )


def _whole_days(parts: pl.DataFrame, feed: Feed, settings: Settings) -> pl.DataFrame:
    """A few hours, such as the end of an hourly forecast, must not pass for their day."""
    days = joined(parts, feed).sort("area", "issue_day", "day")
    first, last, n = pl.col("first_at"), pl.col("last_at"), pl.col("n_rows")
    apart = (first - last.shift()).over("area", "issue_day")
    to_next = (first.shift(-1) - last).over("area", "issue_day")
    is_daily = (n == 1) & (pl.min_horizontal(apart, to_next) >= _MOST_OF_A_DAY).fill_null(True)
    is_covered = (n > 1) & ((last - first) * n >= (n - 1) * pl.lit(_MOST_OF_A_DAY))
    # A day that ends in the morning lies mostly in the day before.
    is_early = local_clock(days["last_at"] - TICK, settings.timezone).dt.hour() < 11
    days = days.with_columns(day=pl.col("day") - (is_daily & is_early).cast(pl.Int64))
    return days.filter(is_daily | is_covered)


def _placed(
    days: pl.DataFrame, areas: Sequence[str], first: int
) -> tuple[pl.DataFrame, tuple[Ints, ...]]:
    days = days.filter(pl.col("area").is_in(list(areas)))
    return days, (places(days["area"], areas).astype(np.int64), days["day"].to_numpy() - first)
