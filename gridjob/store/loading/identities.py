"""Finding, moving and removing stored rows by their identity.

It has the same names for every table: owner, at, kind and key.
"""

from datetime import datetime
from typing import Any

import polars as pl
from psycopg import sql

from gridjob.inputs import FAULT, InputTable
from gridjob.store.database import Connection
from gridjob.store.frames import TIME, read_frame, write_frame
from gridjob.store.loading.columns import in_grid
from gridjob.store.loading.versions import keep_versions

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
        sql.SQL(", ").join(columns), in_grid(table), wanted, most
    )
    return read_frame(connection, query, SCHEMA)


def _among(
    connection: Connection, table: InputTable, name: str, rows: pl.DataFrame, was: str = ""
) -> tuple[sql.Identifier, sql.Composable]:
    """A temporary table of these identities, and the condition that joins it as `new`."""
    held = sql.Identifier("pg_temp", f"{name}_{table.name}")
    kinds = {pl.String: "text", pl.Boolean: "boolean"}
    rows = rows.drop("id")
    columns = (
        sql.Identifier(column) + sql.SQL(f" {kinds.get(type(kind), 'timestamptz')}")
        for column, kind in rows.schema.items()
    )
    create = sql.SQL("CREATE TEMP TABLE {} ({}) ON COMMIT DROP")
    connection.execute(create.format(held, sql.SQL(", ").join(columns)))
    write_frame(connection, held, rows)
    connection.execute(sql.SQL("ANALYZE {}").format(held))
    same = sql.SQL("({}, {}, {}) = ({}, {}, {}) AND {} IS NOT DISTINCT FROM {}")
    *ours, our_key = stored(table)
    *theirs, their_key = (sql.Identifier("new", column + was) for column in SCHEMA)
    return held, same.format(*ours, *theirs, our_key, their_key)


def remove(connection: Connection, table: InputTable, rows: pl.DataFrame) -> int:
    held, same = _among(connection, table, "removed", rows)
    for is_withdrawn in (True, False):
        chosen = sql.SQL("EXISTS (SELECT FROM {} AS new WHERE {} AND new.is_withdrawn = {})")
        keep_versions(connection, table, chosen.format(held, same, is_withdrawn), is_withdrawn)
    delete = sql.SQL("DELETE FROM {} AS stored USING {} AS new WHERE {}")
    return connection.execute(delete.format(in_grid(table), held, same)).rowcount


def move(connection: Connection, table: InputTable, rows: pl.DataFrame) -> list[str]:
    """Returns the moved rows' places, as their old versions need no keeping again."""
    held, same = _among(connection, table, "moved", rows, "_was")
    chosen = sql.SQL("EXISTS (SELECT FROM {} AS new WHERE {})").format(held, same)
    keep_versions(connection, table, chosen)
    values = sql.SQL("({}, {}) = (new.owner, new.at)").format(
        *map(sql.Identifier, table.identity[:2])
    )
    if table is FAULT:
        values += sql.SQL(
            ", event_id = (json_populate_record(NULL::grid.fault, "
            "json_build_object('event_id', new.key))).event_id"  # of whatever type a user gave it
        )
    update = sql.SQL(
        "UPDATE {} AS stored SET {} FROM {} AS new WHERE {} RETURNING stored.ctid::text"
    )
    return [
        place for (place,) in connection.execute(update.format(in_grid(table), values, held, same))
    ]
