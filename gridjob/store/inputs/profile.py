"""Totals over a whole input, worked out in the database that holds it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

import polars as pl
from psycopg import sql

from gridjob.store.frames import read_frame
from gridjob.store.inputs.records import read_rows
from gridjob.store.inputs.sources import Rows


class Bounds(NamedTuple):
    """What to count in a column of numbers."""

    sentinels: Sequence[float]
    low: float
    high: float


class Odd(NamedTuple):
    n_sentinels: float
    sentinel: float  # the least of them
    n_outside: float
    outside: float  # the greatest of them
    least: float | None  # of all but the sentinels


def _one_row(rows: Rows, totals: sql.Composable) -> Any:
    # OFFSET keeps the planner from working out each column again in every total.
    query = sql.SQL("SELECT {} FROM ({} OFFSET 0) AS input").format(totals, rows.query)
    return rows.connection.execute(query).fetchone()


def first_rows(rows: Rows, limit: int) -> pl.DataFrame:
    few = sql.SQL("(SELECT source.* {} LIMIT {})").format(rows.source, limit)
    return read_rows(replace(rows, relation=few))


def of_owners(rows: Rows, ids: Sequence[str]) -> Rows:
    return rows.where(sql.SQL("{} = ANY({}::text[])").format(rows.column(rows.table.owner), [*ids]))


def rows_by_owner(rows: Rows) -> pl.DataFrame:
    query = sql.SQL("SELECT {}, count(*) {} GROUP BY 1 ORDER BY 1")
    query_sql = query.format(rows.column(rows.table.owner), rows.source)
    return read_frame(rows.connection, query_sql, {"id": pl.String, "n_rows": pl.Int64})


def count_all(rows: Rows) -> int:
    """With those that lack an id or a time, which nothing reads."""
    query = sql.SQL("SELECT count(*) FROM {} AS source").format(rows.relation)
    return rows.connection.execute(query).fetchall()[0][0]


def time_totals(rows: Rows, now: datetime) -> Any:
    """n_future, n_undated, n_early (recorded before it happened) and n_late (by over 30 days)."""
    totals = sql.SQL(
        """
        count(*) FILTER (WHERE {0} > {1}) AS n_future,
        count(*) - count(recorded_at) AS n_undated,
        count(*) FILTER (WHERE recorded_at < {0} - interval '1h') AS n_early,
        count(*) FILTER (WHERE recorded_at > {0} + interval '30d') AS n_late
        """
    )
    clock = str(rows.table.clock)
    return _one_row(rows.only([clock, "recorded_at"]), totals.format(sql.Identifier(clock), now))


def duplicates(rows: Rows) -> tuple[int, str | None]:
    """How many rows repeat another's identity, and the id of one."""
    identity = sql.SQL(", ").join(map(rows.column, rows.table.identity))
    query = sql.SQL(
        """
        SELECT coalesce(sum(copies), 0)::int8, min(owner)
        FROM (SELECT count(*) - 1 AS copies, {} AS owner {}
              GROUP BY {} HAVING count(*) > 1) AS twice
        """
    ).format(rows.column(rows.table.owner), rows.source, identity)
    ((copies, owner),) = rows.connection.execute(query)
    return copies, owner


def odd_numbers(rows: Rows, bounds: Mapping[str, Bounds]) -> dict[str, Odd]:
    if not bounds:
        return {}
    totals = sql.SQL(
        """ARRAY[count(*) FILTER (WHERE {1}), min({0}) FILTER (WHERE {1}),
                 count(*) FILTER (WHERE {2}), max({0}) FILTER (WHERE {2}),
                 min({0}) FILTER (WHERE NOT {1})]"""
    )
    parts = []
    for name, (sentinels, low, high) in bounds.items():
        column = sql.Identifier(name)
        is_sentinel = sql.SQL("{} = ANY({}::float8[])").format(column, [*sentinels])
        outside = sql.SQL("{} NOT BETWEEN {} AND {} AND NOT {}")
        parts.append(
            totals.format(column, is_sentinel, outside.format(column, low, high, is_sentinel))
        )
    (table,) = _one_row(
        rows.only([*bounds]), sql.SQL("ARRAY[{}]").format(sql.SQL(", ").join(parts))
    )
    return {name: Odd(*found) for name, found in zip(bounds, table, strict=True)}
