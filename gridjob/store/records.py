"""Reading the inputs known at a moment, for the computation."""

import hashlib
from collections.abc import Collection
from datetime import datetime, timedelta

import polars as pl
from psycopg import sql

from gridjob.inputs import ALL_TABLES, FEEDER, FEEDS, InputTable
from gridjob.settings import Settings
from gridjob.states.lookback import LOOKBACK
from gridjob.states.records import Records
from gridjob.store.database import Connection
from gridjob.store.frames import TIME, read_frame
from gridjob.store.sources import Inputs, Rows, open_inputs

_TYPES = {"text": pl.String, "number": pl.Float64, "time": TIME}


def read_records(
    connection: Connection,
    as_of: datetime,
    settings: Settings,
    span: timedelta = timedelta(),
    tables: Collection[InputTable] = ALL_TABLES,
) -> Records:
    """The rows needed for states at `as_of` and up to `span` before it. Call it in a snapshot."""
    frames, activity = {}, {}
    with open_inputs(connection, settings) as inputs:
        for table in tables:
            rows = inputs.rows(table, as_of)
            if table in FEEDS:
                activity[table.name] = _activity(rows)
            if table.name in LOOKBACK:
                rows = rows.since(as_of - span - LOOKBACK[table.name])
            frames[table.name] = read_rows(rows)
    return Records(as_of, frames, activity)


def read_feeders(inputs: Inputs, as_of: datetime) -> dict[str, pl.DataFrame]:
    return {FEEDER.name: read_rows(inputs.rows(FEEDER, as_of))}


def read_rows(rows: Rows) -> pl.DataFrame:
    schema = {name: _TYPES[kind] for name, kind in rows.columns.items()}
    return read_frame(rows.connection, rows.query, schema)


def _activity(rows: Rows) -> pl.DataFrame:
    query = sql.SQL(
        """
        SELECT min({0}), max({0}), count(*), CASE WHEN count({1}) = count(*) THEN min({1}) END
        {2} GROUP BY date_bin('1 day', {0}, 'epoch') ORDER BY 1
        """
    ).format(rows.clock.value, rows.column("recorded_at"), rows.source)
    schema = {"first_at": TIME, "last_at": TIME, "n_rows": pl.Int64, "recorded_at": TIME}
    return read_frame(rows.connection, query, schema)


def fingerprint(connection: Connection, as_of: datetime, settings: Settings) -> str:
    """Changes when a row known at `as_of` is added, removed or edited."""
    with open_inputs(connection, settings) as inputs:
        parts = [inputs.rows(table, as_of).digest() for table in ALL_TABLES]
    return hashlib.sha256(repr(parts).encode()).hexdigest()
