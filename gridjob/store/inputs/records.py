"""Reading the inputs known at a moment, for the computation."""

import hashlib
from collections.abc import Collection
from datetime import datetime

import polars as pl

from gridjob.errors import InputError
from gridjob.inputs import (
    ALL_FEEDS,
    ALL_TABLES,
    ASSET_CHANGE,
    FAULT,
    FEEDER,
    FEEDS,
    INSPECTION,
    MAINTENANCE,
    SUCCESSION,
    WEATHER_FEEDS,
    WEATHER_FORECAST,
    InputTable,
)
from gridjob.settings import Settings
from gridjob.states.activity import districts
from gridjob.states.assets import assets_at
from gridjob.states.knowledge import known_from
from gridjob.states.records import Records
from gridjob.store.database import Connection
from gridjob.store.frames import COLUMN_TYPES, read_frame
from gridjob.store.inputs.digests import digests_at
from gridjob.store.inputs.sources import InputReader, Overlay, Rows, open_inputs
from gridjob.store.inputs.summaries import read_activity, read_readings
from gridjob.store.inputs.weather_days import read_weather_days


def read_records(
    connection: Connection,
    as_of: datetime,
    settings: Settings,
    tables: Collection[InputTable] = ALL_TABLES,
    *,
    times: Collection[datetime] = (),
    activity_of: Collection[InputTable] = (),
    overlay: Overlay | None = None,
) -> Records:
    """The rows needed for states at `as_of` and at earlier `times`. Call it in a snapshot.

    The feeders are always read. Of the feeds in `activity_of`, only the activity is.
    """
    moments = sorted({as_of, *times})
    if moments[-1] > as_of:
        raise ValueError(f"Records as of {as_of} cannot give a state at {moments[-1]}.")
    activity, totals, days = {}, {}, {}
    with open_inputs(connection, settings, overlay) as inputs:
        frames = read_feeders(inputs, as_of)
        feeders = districts(frames, settings)
        for feed in (feed for feed in ALL_FEEDS if feed in (*tables, *activity_of)):
            name, rows = feed.name, inputs.rows(feed, as_of)
            recent = rows.since(moments[0] - feed.lookback)
            if feed != FAULT:
                activity[name] = read_activity(rows, feeders, moments, settings)
            if feed in tables and feed in WEATHER_FEEDS:
                days[name] = read_weather_days(feed, rows, moments, settings)
            if feed in tables and feed.events:
                frames[name] = read_rows(recent)
            elif feed in tables and feed in FEEDS:
                frames[name], totals[name] = read_readings(recent, moments, settings)
        for table in (table for table in (INSPECTION, SUCCESSION) if table in tables):
            frames[table.name] = read_rows(inputs.rows(table, as_of))
    return Records(as_of, frames, activity, frozenset(moments), totals, days)


def read_work(connection: Connection, as_of: datetime, settings: Settings) -> pl.DataFrame:
    """feeder_id, worked_at and known for every job and inspection, however old."""
    parts = []
    with open_inputs(connection, settings) as inputs:
        for table in (MAINTENANCE, INSPECTION):
            rows = read_rows(inputs.rows(table, as_of).only([*table.required, "recorded_at"]))
            known = pl.Series(known_from(table, rows, settings))
            parts.append(rows.select("feeder_id", worked_at=str(table.clock), known=known))
    return pl.concat(parts)


def read_rows(rows: Rows) -> pl.DataFrame:
    """Sorted, so that no result depends on the order in which the server found them."""
    schema = {name: COLUMN_TYPES[kind] for name, kind in rows.columns.items()}
    # A time that an earlier moment could not see must not decide the order at that moment.
    order = sorted(schema, key=rows.hidden_times.__contains__)
    return read_frame(rows.connection, rows.query, schema).sort(order)


def read_feeders(inputs: InputReader, as_of: datetime) -> dict[str, pl.DataFrame]:
    """The feeders as they were at `as_of`, and the changes known by then."""
    feeders = read_rows(inputs.rows(FEEDER, as_of))
    repeated = feeders["feeder_id"].filter(feeders["feeder_id"].is_duplicated()).unique().sort()
    if len(repeated):
        raise InputError(
            f"sources.feeder has more than one row for {len(repeated)} feeder(s), such as "
            f"{repeated[0]!r}. Choose each feeder's current row with `where` or a query."
        )
    changes = read_rows(inputs.rows(ASSET_CHANGE).only(list(ASSET_CHANGE.columns)))
    return assets_at(feeders, changes, as_of, inputs.settings)


def fingerprints(
    connection: Connection, times: Collection[datetime], settings: Settings
) -> dict[datetime, str]:
    """For each time, a text that changes when a row known then is added, removed or edited."""
    moments = sorted(times)
    with open_inputs(connection, settings) as inputs:
        feeders, changes = read_feeders(inputs, moments[-1]).values()
        digests = [digests_at(inputs, table, moments) for table in (*FEEDS, INSPECTION, SUCCESSION)]
        forecasts = digests_at(inputs, WEATHER_FORECAST, moments)
    found = {}
    for as_of, told, *others in zip(moments, forecasts, *digests, strict=True):
        frames = assets_at(feeders, changes, as_of, settings).values()
        parts = [frame.sort(pl.all()).write_csv() for frame in frames]
        parts += map(str, [*others, told] if told.n_rows else others)
        found[as_of] = hashlib.sha256(repr(parts).encode()).hexdigest()
    return found
