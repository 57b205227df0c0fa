"""The input rows that could be known at one moment."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import polars as pl

from gridjob.inputs import READING_WINDOWS, InputTable
from gridjob.settings import Settings


@dataclass(frozen=True)
class Records:
    """What the store hands to the computation. Nothing in it is later than `as_of`.

    `tables` has a frame for every input table, by name, even an empty one. Each has all of the
    table's known columns, then the user's own by name. Text is String, numbers are Float64 (never
    NaN or infinite), times are Datetime("us", "UTC"). Rows are in no particular order.

    A feed holds only rows before `as_of` and recorded by `as_of + wait_for_data`, as far back as
    was asked for. Feeders are as they were at `as_of`: those not yet in service are absent, and
    retired ones are present. Any `restored_at`, `in_service_to` or other time that lies after
    `as_of` is null.

    `activity` outlines the whole history of each feed but the faults, however little of it is in
    `tables`. Each of its rows stands for some of the rows that count on one UTC day in one `area`:
    `first_at`, `last_at`, and a `recorded_at` by which they were known. `n_active` counts feeders
    with their first row of the day among these, and `n_rows` up to MOST_ROWS rows of each feeder's
    day. Of readings, an area counts as one feeder.

    If `times` is given, states can be built for those moments only. A row of readings then stands
    for a group that no window or moment of knowledge divides, and holds its highest numbers and
    latest times. `totals` has a row beside each: `n_rows`, and "sum X" and "n X" for each number.

    `weather_days` sums up weather, and its forecasts, whose rows are in no table. Each of its rows
    stands for some of those of one `area`, local `day` and `issue_day` (0 for observations). It
    has their latest clock and `recorded_at`, the `first_at` and `last_at` of their periods' ends,
    `n_rows`, and "n X", "sum X", "max X" and "min X" for each number.
    """

    as_of: datetime
    tables: Mapping[str, pl.DataFrame]
    activity: Mapping[str, pl.DataFrame]
    times: Collection[datetime] | None = None
    totals: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    weather_days: Mapping[str, pl.DataFrame] = field(default_factory=dict)

    def require(self, moment: datetime) -> None:
        if moment > self.as_of or (self.times is not None and moment not in self.times):
            raise ValueError(f"These records, as of {self.as_of}, were not read for {moment}.")


def reading_keys(
    feed: InputTable, texts: Collection[str], columns: Collection[str], settings: Settings
) -> list[str]:
    """The columns whose different values keep readings apart, since they cannot be added up."""
    keys = {*texts, *settings.features.nominal} - {feed.clock, "recorded_at"}
    return [name for name in columns if name in keys]


def window_edges(times: Collection[datetime]) -> list[datetime]:
    """Where the times' windows of readings begin and end, in order."""
    return sorted({time - timedelta(days) for time in times for days in (0, *READING_WINDOWS)})
