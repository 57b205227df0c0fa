"""Rows' identities under the same names for every table: owner, at, kind and key."""

from datetime import datetime
from typing import Any

import polars as pl
from psycopg import sql

from gridjob.inputs import FAULT, InputTable
from gridjob.store.database import Connection
from gridjob.store.frames import TIME, read_frame

SCHEMA: dict[str, Any] = {"owner": pl.String, "at": TIME, "kind": pl.String, "key": pl.String}


def of(table: InputTable, rows: pl.DataFrame, *others: str) -> pl.DataFrame:
    parts = [
        pl.col(name).dt.epoch("us") if table.columns[name] == "time" else pl.col(name)
        for name in table.identity[2:]
        if name in rows.columns
    ]
    has_key = table is FAULT and "event_id" in rows.columns
    return rows.select(
        *others,
        owner=table.owner,
        at=table.clock,
        kind=pl.concat_str(pl.lit(""), *parts, ignore_nulls=True),
        key="event_id" if has_key else pl.lit(None, pl.String),
    )


def stored(table: InputTable) -> list[sql.Composable]:
    """SQL for each of SCHEMA's columns, from a table called `stored`."""
    owner, at, *others = (sql.Identifier("stored", name) for name in table.identity)
    parts = (
        sql.SQL("(extract(epoch FROM {}) * 1e6)::int8").format(column)
        if table.columns[name] == "time"
        else column
        for name, column in zip(table.identity[2:], others, strict=True)
    )
    kind = sql.SQL("concat({})").format(sql.SQL(", ").join([sql.Literal(""), *parts]))
    key = "nullif(stored.event_id::text, '')" if table is FAULT else "NULL::text"
    return [owner, at, kind, sql.SQL(key)]


def read(
    connection: Connection,
    table: InputTable,
    first: datetime,
    last: datetime,
    with_keyed: bool,
    most: int,
) -> pl.DataFrame:
    """The stored rows of a period, and if asked, those of any time that have a key."""
    columns = stored(table)
    wanted = sql.SQL("{} BETWEEN {} AND {}").format(columns[1], first, last)
    if with_keyed:
        keyed = sql.SQL(" OR event_id IS NOT NULL AND {} BETWEEN '1000-01-01' AND '9000-01-01'")
        wanted += keyed.format(columns[1])
    query = sql.SQL("SELECT {} FROM {} AS stored WHERE {} LIMIT {}").format(
        sql.SQL(", ").join(columns), sql.Identifier("grid", table.name), wanted, most
    )
    return read_frame(connection, query, SCHEMA)


def barely_sustained(connection: Connection) -> pl.DataFrame:
    """The stored faults that lasted over five minutes, but under six."""
    query = """
        SELECT feeder_id, occurred_at FROM grid.fault
        WHERE restored_at > occurred_at + '300s' AND restored_at < occurred_at + '360s'
    """
    return read_frame(connection, query, {"owner": pl.String, "at": TIME})
