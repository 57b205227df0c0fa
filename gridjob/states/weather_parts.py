"""Weather rows summed up into parts of days, and those parts joined into whole days."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from gridjob.arrays import Ints, Mask
from gridjob.inputs import WEATHER_FORECAST, Feed
from gridjob.local_times import local_clock
from gridjob.settings import Settings
from gridjob.states.clock import DAY, TICK, column_ticks, local_days, ticks
from gridjob.states.columns import is_wanted, places
from gridjob.states.fleet import Values
from gridjob.states.knowledge import known_from

STATISTICS = ("mean", "highest", "lowest")  # of a daily row, all three are its value
MEAN, HIGHEST, LOWEST = range(3)
_MOST_OF_A_DAY, _MORNING = ticks(timedelta(hours=18)), ticks(timedelta(hours=11))
_DAY = ("area", "issue_day", "day")


class Days(NamedTuple):
    """Whole days, older issues first."""

    area: Ints  # a place in a list of areas
    issue_day: Ints
    day: Ints
    values: Values

    def where(self, chosen: Mask) -> "Days":
        return Days._make(part[chosen] for part in self)

    def filled(self, cells: tuple[Ints, ...], *shape: int) -> Values:
        """The values in their cells. The last day that has a column's value is kept."""
        values = np.full((*shape, *self.values.shape[1:]), np.nan, np.float32)
        last = np.full(values.shape[:-1], -1, np.int32)
        row, column = np.nonzero(~np.isnan(self.values[..., MEAN]))
        np.maximum.at(last, (*(cell[row] for cell in cells), column), row.astype(np.int32))
        is_filled = last >= 0
        values[is_filled] = self.values[last[is_filled], np.nonzero(is_filled)[-1]]
        return values


class WeatherParts:
    """A feed's Records.weather_days as arrays."""

    def __init__(
        self,
        feed: Feed,
        parts: pl.DataFrame,
        areas: Sequence[str],
        columns: Sequence[str],
        settings: Settings,
    ) -> None:
        self._feed, parts = feed, _in_order(parts, feed)
        area = places(parts["area"], areas).astype(np.int64)
        self._keys = np.stack([area, parts["issue_day"].to_numpy(), parts["day"].to_numpy()])
        self._known_from = known_from(feed, parts, settings)
        self._first, self._n_rows = column_ticks(parts["first_at"]), parts["n_rows"].to_numpy()
        ends = local_clock(parts["last_at"] - TICK, settings.timezone)
        self._latest = np.stack(
            [*map(column_ticks, (parts[feed.clock], parts["last_at"], ends))], 1
        )
        self._numbers = np.full((4, len(parts), len(columns)), np.nan)
        for numbers, kind in zip(self._numbers, ("n", "sum", "max", "min"), strict=True):
            for place, name in enumerate(columns):
                if f"n {name}" in parts.columns:
                    numbers[:, place] = parts[f"{kind} {name}"].to_numpy()
        np.nan_to_num(self._numbers[:2], copy=False)

    def days(self, now: int, first: int, end: int) -> Days:
        """Those from `first` to before `end`, as known at `now`."""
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
        return Days(area[kept], issue_day[kept], day[kept], values[kept])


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
