"""Observed and forecast weather by area and local day, whether the rows are hourly or daily.

The last two axes of every array of values are the column and the statistic. NaN is unknown.
Days are counted from 1970. A lead is the days from the local day of issue to the day forecast.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from gridjob.arrays import Floats, Ints, Mask
from gridjob.inputs import FEED_NAMED, WEATHER, WEATHER_FORECAST, Feed
from gridjob.local_times import local_clock
from gridjob.settings import Settings
from gridjob.states.clock import DAY, TICK, column_ticks, day_number, local_days, ticks
from gridjob.states.columns import is_wanted, places
from gridjob.states.fleet import Values
from gridjob.states.knowledge import known_from
from gridjob.states.records import Records

STATISTICS = ("mean", "highest", "lowest")  # of a daily row, all three are its value
MEAN, HIGHEST, LOWEST = range(3)
RECENT_DAYS = WEATHER.lookback.days - 2
DAYS_AHEAD = 8  # today, and the seven days after it
LONGEST_LEAD = DAYS_AHEAD + WEATHER_FORECAST.fewest_silent_days
_MOST_OF_A_DAY, _MORNING = ticks(timedelta(hours=18)), ticks(timedelta(hours=11))
_DAY = ("area", "issue_day", "day")


@dataclass(frozen=True)
class WeatherHistory:
    """All that training may know, from `first_day` up to the day before the cut-off's."""

    areas: tuple[str, ...]
    columns: tuple[str, ...]
    first_day: int
    observed: Values  # by area and day
    forecast: Values  # by area, day and lead, from 0 to DAYS_AHEAD


class _Days(NamedTuple):
    """Whole days, older issues first."""

    area: Ints  # a place in DailyWeather.areas
    issue_day: Ints
    day: Ints
    values: Values

    def where(self, chosen: Mask) -> "_Days":
        return _Days._make(part[chosen] for part in self)

    def filled(self, cells: tuple[Ints, ...], *shape: int) -> Values:
        """The values in their cells. The last day that has a column's value is kept."""
        values = np.full((*shape, *self.values.shape[1:]), np.nan, np.float32)
        last = np.full(values.shape[:-1], -1, np.int32)
        row, column = np.nonzero(~np.isnan(self.values[..., MEAN]))
        np.maximum.at(last, (*(cell[row] for cell in cells), column), row.astype(np.int32))
        is_filled = last >= 0
        values[is_filled] = self.values[last[is_filled], np.nonzero(is_filled)[-1]]
        return values


class _Parts:
    """A feed's Records.weather_days as arrays."""

    def __init__(self, feed: Feed, parts: pl.DataFrame, daily: "DailyWeather") -> None:
        self._feed, settings, parts = feed, daily.settings, _in_order(parts, feed)
        area = places(parts["area"], daily.areas).astype(np.int64)
        self._keys = np.stack([area, parts["issue_day"].to_numpy(), parts["day"].to_numpy()])
        self._known_from = known_from(feed, parts, settings)
        self._first, self._n_rows = column_ticks(parts["first_at"]), parts["n_rows"].to_numpy()
        ends = local_clock(parts["last_at"] - TICK, settings.timezone)
        self._latest = np.stack(
            [*map(column_ticks, (parts[feed.clock], parts["last_at"], ends))], 1
        )
        self._numbers = np.full((4, len(parts), len(daily.columns)), np.nan)
        for numbers, kind in zip(self._numbers, ("n", "sum", "max", "min"), strict=True):
            for place, name in enumerate(daily.columns):
                if f"n {name}" in parts.columns:
                    numbers[:, place] = parts[f"{kind} {name}"].to_numpy()
        np.nan_to_num(self._numbers[:2], copy=False)

    def days(self, now: int, first: int, end: int) -> _Days:
        day = self._keys[2]
        rows = np.flatnonzero((day >= first - 1) & (day <= end + 1) & (self._known_from <= now))
        starts = np.flatnonzero(np.diff(self._keys[:, rows], prepend=-1).any(axis=0))
        if self._feed == WEATHER_FORECAST:  # see _in_order
            rows = rows[np.append(starts, len(rows))[1:] - 1]
            starts = np.arange(len(rows))
        area, issue_day, day = self._keys[:, rows[starts]]
        began = np.minimum.reduceat(self._first[rows], starts)
        issued, ended, local_end = np.maximum.reduceat(self._latest[rows], starts).T
        n_rows = np.add.reduceat(self._n_rows[rows], starts)

        # A few hours, such as the end of an hourly forecast, must not pass for their day.
        is_near = np.zeros(len(day) + 1, dtype=bool)  # to the day before
        is_near[1:-1] = (area[1:] == area[:-1]) & (issue_day[1:] == issue_day[:-1])
        is_near[1:-1] &= began[1:] - ended[:-1] < _MOST_OF_A_DAY
        is_daily = (n_rows == 1) & ~is_near[:-1] & ~is_near[1:]
        is_covered = (n_rows > 1) & ((ended - began) * n_rows >= (n_rows - 1) * _MOST_OF_A_DAY)
        # A day that ends in the morning lies mostly in the day before.
        day = day - (is_daily & (local_end % DAY < _MORNING))

        n, total, highest, lowest = (
            combine.reduceat(numbers[rows], starts)
            for combine, numbers in zip(
                (np.add, np.add, np.fmax, np.fmin), self._numbers, strict=True
            )
        )
        values = np.stack([total / np.maximum(n, 1), highest, lowest], -1, dtype=np.float32)
        values[2 * n <= n_rows[:, None]] = np.nan
        kept = np.flatnonzero((is_daily | is_covered) & (day >= first) & (day < end))
        kept = kept[np.lexsort((ended[kept], issued[kept]))]
        return _Days(area[kept], issue_day[kept], day[kept], values[kept])


class DailyWeather:
    """The records' weather, ready to be asked about any moment that they were read for."""

    def __init__(self, records: Records, settings: Settings) -> None:
        self.settings, self._tables = settings, records.weather_days
        names = (name for parts in self._tables.values() for name in parts.columns)
        self.columns = tuple(sorted({name[4:] for name in names if name.startswith("sum ")}))
        self.areas = sorted({a for parts in self._tables.values() for a in parts["area"].unique()})

    def day_of(self, moment: datetime) -> int:
        return day_number(moment.astimezone(self.settings.zone).date())

    def days(self, feed: Feed, as_of: datetime, first: int, end: int) -> _Days:
        """Those from `first` to before `end`, as known at `as_of`."""
        return self._parts[feed.name].days(ticks(as_of), first, end)

    def among(self, areas: Sequence[str], days: _Days) -> _Days:
        """The days of these areas, with each one's place among them."""
        place = {area: place for place, area in enumerate(areas)}
        area = np.array([place.get(name, -1) for name in self.areas], np.int64)[days.area]
        return days._replace(area=area).where(area >= 0)

    @cached_property
    def _parts(self) -> dict[str, _Parts]:
        return {name: _Parts(FEED_NAMED[name], own, self) for name, own in self._tables.items()}


class Weather:
    """The weather as known at one moment. It is worked out when first asked for."""

    def __init__(
        self, daily: DailyWeather, as_of: datetime, areas: pl.Series, stale: Mapping[str, Mask]
    ) -> None:
        """`areas` and each feed's `stale` have a row for each of the state's feeders."""
        self._daily, self._as_of, self._areas, self._stale = daily, as_of, areas, stale
        self.columns, self.today = daily.columns, daily.day_of(as_of)

    @cached_property
    def areas(self) -> tuple[str, ...]:
        return tuple(sorted(area for area in self._areas.unique() if area is not None))

    @cached_property
    def area(self) -> Ints:
        """By feeder; -1 for none."""
        return places(self._areas, self.areas).astype(np.int64)

    @cached_property
    def stale(self) -> Mask:
        """By area: its forecasts have stopped coming."""
        return np.isin(np.arange(len(self.areas)), self.area[self._stale[WEATHER_FORECAST.name]])

    @cached_property
    def observed(self) -> Values:
        """By area and day, for the RECENT_DAYS that end with yesterday."""
        first = self.today - RECENT_DAYS
        days = self._days(WEATHER, first, self.today)
        return days.filled((days.area, days.day - first), len(self.areas), RECENT_DAYS)

    @cached_property
    def forecast(self) -> Values:
        """By area and day, for DAYS_AHEAD from today on: the newest forecast of each."""
        days = self._newest
        return days.filled((days.area, days.day - self.today), len(self.areas), DAYS_AHEAD)

    @cached_property
    def forecast_of_yesterday(self) -> Values:
        """By area. A daily feed's observation of it may be yet to come."""
        days = self._days(WEATHER_FORECAST, self.today - 1, self.today)
        days = days.where(days.issue_day >= self.today - 2)
        return days.filled((days.area,), len(self.areas))

    @cached_property
    def lead(self) -> Floats:
        """That of each area's and day's forecast."""
        lead, days = np.full((len(self.areas), DAYS_AHEAD), np.inf), self._newest
        np.minimum.at(lead, (days.area, days.day - self.today), (days.day - days.issue_day).clip(0))
        return np.where(np.isnan(self.forecast).all(axis=(2, 3)), np.nan, lead)

    @cached_property
    def _newest(self) -> _Days:
        days = self._days(WEATHER_FORECAST, self.today, self.today + DAYS_AHEAD)
        is_fresh = days.issue_day >= self.today - WEATHER_FORECAST.fewest_silent_days
        return days.where(is_fresh & ~self.stale[days.area])

    def _days(self, feed: Feed, first: int, end: int) -> _Days:
        return self._daily.among(self.areas, self._daily.days(feed, self._as_of, first, end))


def weather_history(records: Records, settings: Settings) -> WeatherHistory:
    """The observed days, and the forecasts that were made of them, as known at `records.as_of`."""
    daily = DailyWeather(records, settings)
    end = daily.day_of(records.as_of)
    seen, told = (daily.days(feed, records.as_of, 0, end) for feed in (WEATHER, WEATHER_FORECAST))
    told = told.where((told.day >= told.issue_day) & (told.day <= told.issue_day + DAYS_AHEAD))
    areas = tuple(daily.areas[area] for area in np.union1d(seen.area, told.area))
    seen, told = daily.among(areas, seen), daily.among(areas, told)
    first = int(np.append(seen.day, told.day).min(initial=end))
    shape, lead = (len(areas), end - first), told.day - told.issue_day
    observed = seen.filled((seen.area, seen.day - first), *shape)
    forecast = told.filled((told.area, told.day - first, lead), *shape, DAYS_AHEAD + 1)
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


def standing_forecasts(parts: pl.DataFrame) -> pl.DataFrame:
    """One part for each area, day of issue and day."""
    return _in_order(parts, WEATHER_FORECAST).unique(_DAY, keep="last")


def _in_order(parts: pl.DataFrame, feed: Feed) -> pl.DataFrame:
    """Of a day's forecasts, the last stands: a later part replaces one that is no fuller."""
    return parts.sort(*_DAY, "n_rows", feed.clock, "recorded_at")
