"""Observed and forecast weather by area and local day, whether the rows are hourly or daily.

The last two axes of every array of values are the column and the statistic. NaN is unknown.
Days are counted from 1970. A lead is the days from the local day of issue to the day forecast.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
import polars as pl

from gridjob.arrays import Floats, Ints, Mask
from gridjob.inputs import FEED_NAMED, WEATHER, WEATHER_FORECAST, Feed
from gridjob.settings import Settings
from gridjob.states.clock import day_number, ticks
from gridjob.states.columns import numbered
from gridjob.states.fleet import Values
from gridjob.states.records import Records
from gridjob.states.weather_parts import Days, WeatherParts

RECENT_DAYS = WEATHER.lookback.days - 2
DAYS_AHEAD = 8  # today, and the seven days after it
LONGEST_LEAD = DAYS_AHEAD + WEATHER_FORECAST.fewest_silent_days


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
        self.settings, self._tables = settings, records.weather_days
        names = (name for parts in self._tables.values() for name in parts.columns)
        self.columns = tuple(sorted({name[4:] for name in names if name.startswith("sum ")}))
        self.areas = sorted({a for parts in self._tables.values() for a in parts["area"].unique()})

    def day_of(self, moment: datetime) -> int:
        return day_number(moment.astimezone(self.settings.zone).date())

    def days(self, feed: Feed, as_of: datetime, first: int, end: int) -> Days:
        """Those from `first` to before `end`, as known at `as_of`."""
        return self._parts[feed.name].days(ticks(as_of), first, end)

    def among(self, areas: Sequence[str], days: Days) -> Days:
        """The days of these areas, with each one's place among them."""
        place = {area: place for place, area in enumerate(areas)}
        area = np.array([place.get(name, -1) for name in self.areas], np.int64)[days.area]
        return days._replace(area=area).where(area >= 0)

    @cached_property
    def _parts(self) -> dict[str, WeatherParts]:
        return {
            name: WeatherParts(FEED_NAMED[name], own, self.areas, self.columns, self.settings)
            for name, own in self._tables.items()
        }


class Weather:
    """The weather as known at one moment. It is worked out when first asked for."""

    def __init__(
        self, daily: DailyWeather, as_of: datetime, areas: pl.Series, stale: Mapping[str, Mask]
    ) -> None:
        """`areas` and each feed's `stale` have a row for each of the state's feeders."""
        self._daily, self._as_of, self._areas, self._stale = daily, as_of, areas, stale
        self.columns, self.today = daily.columns, daily.day_of(as_of)

    @property
    def areas(self) -> tuple[str, ...]:
        return tuple(self._numbered[0])

    @property
    def area(self) -> Ints:
        """By feeder; -1 for none."""
        return self._numbered[1]

    @cached_property
    def _numbered(self) -> tuple[list[str], Ints]:
        return numbered(self._areas)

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
    def _newest(self) -> Days:
        days = self._days(WEATHER_FORECAST, self.today, self.today + DAYS_AHEAD)
        is_fresh = days.issue_day >= self.today - WEATHER_FORECAST.fewest_silent_days
        return days.where(is_fresh & ~self.stale[days.area])

    def _days(self, feed: Feed, first: int, end: int) -> Days:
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
