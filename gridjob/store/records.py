"""Reading the inputs known at a moment, for the computation."""

import hashlib
from collections.abc import Collection
from datetime import datetime, timedelta

import polars as pl
from psycopg import sql

from gridjob.inputs import FAULT, FEEDER, TABLES, InputTable
from gridjob.settings import Settings
from gridjob.states.lookback import LOOKBACK
from gridjob.states.records import Records
from gridjob.store.database import Connection
from gridjob.store.frames import TIME, read_frame
from gridjob.store.sources import KnownRows, known_rows

_TYPES = {"text": pl.String, "number": pl.Float64, "time": TIME}


def read_records(
    connection: Connection,
    as_of: datetime,
    settings: Settings,
    span: timedelta = timedelta(),
    tables: Collection[InputTable] = TABLES,
) -> Records:
    """The rows needed for states at `as_of` and up to `span` before it. Call it in a snapshot."""
    frames, activity = {}, {}
    for table in tables:
        rows = known_rows(connection, table, as_of, settings)
        query = sql.SQL("SELECT {} {}").format(rows.select, rows.source)
        if table.clock:
            activity[table.name] = _activity(connection, table.clock, rows)
        if table.clock and table.name in LOOKBACK:
            since = as_of - span - LOOKBACK[table.name]
            query += sql.SQL(" AND {} >= {}").format(sql.Identifier(table.clock), since)
        schema = {name: _TYPES[kind] for name, kind in rows.columns.items()}
        frames[table.name] = read_frame(connection, query, schema)
    return Records(as_of, frames, activity)


def _activity(connection: Connection, clock: str, rows: KnownRows) -> pl.DataFrame:
    query = sql.SQL(
        """
        SELECT min({0}), max({0}), count(*),
               CASE WHEN count(recorded_at) = count(*) THEN min(recorded_at) END
        {1} GROUP BY date_bin('1 day', {0}, 'epoch') ORDER BY 1
        """
    ).format(sql.Identifier(clock), rows.source)
    schema = {"first_at": TIME, "last_at": TIME, "n_rows": pl.Int64, "recorded_at": TIME}
    return read_frame(connection, query, schema)


def fingerprint(connection: Connection, as_of: datetime, settings: Settings) -> str:
    """Changes when a row known at `as_of` is added or removed, or a feeder or fault is edited.

    The large feeds are only counted, because this is asked before every slot.
    """
    parts = []
    for table in TABLES:
        rows = known_rows(connection, table, as_of, settings)
        content = sql.SQL("sum(hashtextextended(ROW({})::text, 0))").format(rows.select)
        query = sql.SQL("SELECT count(*), {} {}").format(
            content if table in (FEEDER, FAULT) else 0, rows.source
        )
        (totals,) = connection.execute(query)
        parts.append((*totals, *rows.columns.items()))
    return hashlib.sha256(repr(parts).encode()).hexdigest()
