"""Earlier moments from records that were read once, just as if each had been read on its own."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache

import numpy as np
import polars as pl

from gridjob.inputs import ALL_TABLES, ASSET_CHANGE, FEEDER, SUCCESSION
from gridjob.settings import Settings
from gridjob.states.assets import assets_at, changes_known_from, without_later_times
from gridjob.states.build import build_states
from gridjob.states.clock import column_ticks, known_from, ticks
from gridjob.states.features import Feature
from gridjob.states.lookback import LOOKBACK, READING_WINDOWS
from gridjob.states.records import Records, reading_keys
from gridjob.states.state import State

_TABLES = {table.name: table for table in ALL_TABLES}


def at_each(
    records: Records, settings: Settings, times: Sequence[datetime], features: tuple[Feature, ...]
) -> Iterator[tuple[Records, State]]:
    """The records and the state at each time."""
    since = column_ticks(records.tables[FEEDER.name].sort("feeder_id")["in_service_from"])
    for state in build_states(records, settings, times, features):
        places = np.cumsum(since <= ticks(state.as_of))[state.places] - 1
        yield rewound(records, state.as_of, settings), replace(state, places=places)


def rewound(records: Records, as_of: datetime, settings: Settings) -> Records:
    """The records as the store would hand them over at `as_of`. Frames are made when asked for."""
    if records.activity or as_of > records.as_of:
        records.require(as_of)
    now = ticks(as_of)

    def known(rows: pl.DataFrame, clock: str) -> pl.Series:
        return pl.Series(known_from(rows[clock], rows["recorded_at"], settings) <= now)

    def needed(name: str) -> pl.Series:
        rows, clock = records.tables[name], str(_TABLES[name].clock)
        is_recent = rows[clock] >= as_of - LOOKBACK[name] if name in LOOKBACK else True
        return known(rows, clock) & is_recent

    @cache
    def readings(name: str) -> tuple[pl.DataFrame, pl.DataFrame]:
        chosen = needed(name)
        rows, totals = (part[name].filter(chosen) for part in (records.tables, records.totals))
        return _regrouped(name, rows, totals, as_of, settings)

    @cache
    def assets() -> dict[str, pl.DataFrame]:
        feeders, changes = records.tables[FEEDER.name], records.tables[ASSET_CHANGE.name]
        return assets_at(feeders, changes, as_of, settings)

    def table(name: str) -> pl.DataFrame:
        rows = records.tables[name]
        if name in records.totals:
            return readings(name)[0]
        if name == SUCCESSION.name:
            return rows.filter(changes_known_from(rows, settings) <= now)
        if name not in (FEEDER.name, ASSET_CHANGE.name):
            return without_later_times(rows.filter(needed(name)), as_of)
        return assets()[name]

    def activity(name: str) -> pl.DataFrame:
        parts = records.activity[name]
        days = parts.filter(known(parts, "first_at")).group_by(
            "area", pl.col("first_at").dt.date().alias("day")
        )
        outline = days.agg(
            pl.min("first_at"), pl.max("last_at"), pl.sum("n_active", "n_rows")
        ).drop("day")
        return outline.with_columns(recorded_at=pl.lit(None, parts["recorded_at"].dtype))[
            parts.columns
        ]

    tables = _Lazy(records.tables, table)
    totals = _Lazy(records.totals, lambda name: readings(name)[1])
    return Records(as_of, tables, _Lazy(records.activity, activity), {as_of}, totals)


def _regrouped(
    name: str, rows: pl.DataFrame, totals: pl.DataFrame, as_of: datetime, settings: Settings
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Groups that other moments' windows kept apart, joined."""
    feed = _TABLES[name]
    texts = [column for column, kind in rows.schema.items() if kind == pl.String]
    keys = reading_keys(feed, texts, rows.columns, settings)
    windows = [pl.col(str(feed.clock)) >= as_of - timedelta(days=days) for days in READING_WINDOWS]
    # No column's name holds a zero byte, so these cannot collide with the user's.
    sums = {name: f"\0{name}" for name in totals.columns}
    groups = (
        rows.hstack(totals.rename(sums))
        .group_by(*keys, pl.sum_horizontal(windows).alias("\0"))
        .agg(
            *(pl.col(name).max() for name in rows.columns if name not in keys),
            *(pl.col(name).sum() for name in sums.values()),
        )
    )
    return groups[rows.columns], pl.DataFrame({name: groups[own] for name, own in sums.items()})


class _Lazy(Mapping[str, pl.DataFrame]):
    def __init__(self, names: Collection[str], make: Callable[[str], pl.DataFrame]) -> None:
        self._names, self._make = tuple(names), cache(make)

    def __getitem__(self, name: str) -> pl.DataFrame:
        return self._make(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
