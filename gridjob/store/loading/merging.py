"""Merging imported rows into an input table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import polars as pl
import psycopg
from psycopg import sql

from gridjob.errors import InputError
from gridjob.inputs import ALARM, EVENTS, FAULT, InputTable
from gridjob.store.database import Connection, value
from gridjob.store.frames import write_frame
from gridjob.store.loading import identities
from gridjob.store.loading.columns import in_grid
from gridjob.store.loading.versions import keep_versions, note_load

Batches = Iterable[pl.DataFrame]


@dataclass
class Changes:
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    repeated: int = 0  # given again later in the same import
    moved: int = 0  # to another table, by a corrected outage log
    removed: int = 0  # or of feeders, retired


@dataclass(frozen=True)
class _Staged:
    name: sql.Identifier
    columns: list[str]
    n_rows: int
    times: list[str]  # the columns of times


def merge(
    connection: Connection,
    table: InputTable,
    deliveries: Sequence[Batches],
    moved: pl.DataFrame | None = None,
    removed: pl.DataFrame | None = None,
) -> Changes:
    """Each delivery has one set of columns and no identity twice. Later ones win.

    First the stored rows in `removed` are taken out, and those in `moved` get their new identity.
    """
    changes = Changes()
    places: list[str] = []
    try:
        if removed is not None and len(removed):
            changes.removed = identities.remove(connection, table, removed)
        if moved is not None and len(moved):
            places = identities.move(connection, table, moved)
        staged = [
            _stage(connection, table, batches, number, changes, alone=len(deliveries) == 1)
            for number, batches in enumerate(deliveries)
        ]
        waiting = [rows for rows in staged if rows.n_rows]
        # Otherwise each repeat of the import would store the earlier values, then the later again.
        for earlier, later in combinations(waiting, 2):
            shared = [name for name in earlier.columns if name in later.columns]
            _update(connection, table, earlier.name, later.name, shared)
        for rows in waiting:
            _apply(connection, table, rows, changes, places)
            connection.execute(sql.SQL("DROP TABLE {}").format(rows.name))
        changes.updated += len(places)
        changes.unchanged = max(changes.unchanged - len(places), 0)
    except (psycopg.DataError, psycopg.IntegrityError) as error:
        raise InputError(
            f"grid.{table.name} refused a row: {error.diag.message_primary}. Nothing was loaded."
        ) from None
    if changes.added or changes.updated:
        note_load(connection)
        _analyse(connection, table, changes.added + changes.updated)
    return changes


def _analyse(connection: Connection, table: InputTable, n_changed: int) -> None:
    """By autovacuum's default rule, but at once, since queries on the new rows follow."""
    known = "SELECT reltuples FROM pg_class WHERE oid = %s::regclass"
    if n_changed > value(connection, known, [f"grid.{table.name}"]) / 10:
        # For anyone but the table's owner this only warns.
        connection.execute(sql.SQL("ANALYZE {}").format(in_grid(table)))


def _list(names: Iterable[str], *alias: str) -> sql.Composable:
    return sql.SQL(", ").join(sql.Identifier(*alias, name) for name in names)


def _stage(
    connection: Connection,
    table: InputTable,
    batches: Batches,
    number: int,
    changes: Changes,
    *,
    alone: bool,
) -> _Staged:
    """Rows later than every stored one need no comparing, and go straight to the table."""
    newest = None
    if table.clock:
        query = sql.SQL(
            "SELECT greatest(least(at, '9000-01-01'), '1000-01-01') "
            "FROM (SELECT max({}) AS at FROM {}) AS newest WHERE at IS NOT NULL"
        )
        newest = value(connection, query.format(sql.Identifier(table.clock), in_grid(table)))
    name = sql.Identifier("pg_temp", f"new_{table.name}_{number}")
    columns: list[str] = []
    times: list[str] = []
    n_rows = 0
    for batch in batches:
        if table.clock and alone:
            is_new = pl.col(table.clock) > newest if newest else pl.lit(True)
            new, batch = batch.filter(is_new), batch.filter(~is_new)
            if len(new):
                write_frame(connection, in_grid(table), new)
                changes.added += len(new)
        if batch.is_empty():
            continue
        if not columns:
            columns, times = batch.columns, batch.select(pl.selectors.datetime()).columns
            _create_like(connection, name, table, columns)
        write_frame(connection, name, batch)
        n_rows += len(batch)
    if n_rows:
        connection.execute(sql.SQL("ANALYZE {} ({})").format(name, _list(table.required)))
    return _Staged(name, columns, n_rows, times)


def _create_like(
    connection: Connection, name: sql.Identifier, table: InputTable, columns: Iterable[str]
) -> None:
    statement = sql.SQL("CREATE TEMP TABLE {} ON COMMIT DROP AS SELECT {} FROM {} WITH NO DATA")
    connection.execute(
        statement.format(name, _list(dict.fromkeys([*table.identity, *columns])), in_grid(table))
    )


def _same_row(table: InputTable, columns: Sequence[str]) -> sql.Composable:
    key = ["event_id"] if table is FAULT and "event_id" in columns else []
    return sql.SQL(" AND ").join(
        sql.SQL(
            "stored.{0} = new.{0}"
            if name in table.required
            else "coalesce(stored.{0}::text, '') = coalesce(new.{0}::text, '')"
        ).format(sql.Identifier(name))
        for name in (*table.identity, *key)
    )


def _corrects(table: InputTable, columns: Sequence[str]) -> sql.Composable:
    return sql.SQL("{} AND ROW({}) IS DISTINCT FROM ROW({})").format(
        _same_row(table, columns), _list(columns, "stored"), _list(columns, "new")
    )


def _update(
    connection: Connection,
    table: InputTable,
    target: sql.Identifier,
    source: sql.Identifier,
    columns: Sequence[str],
) -> None:
    connection.execute(
        sql.SQL("UPDATE {} AS stored SET ({}) = ROW({}) FROM {} AS new WHERE {}").format(
            target, _list(columns), _list(columns, "new"), source, _corrects(table, columns)
        )
    )


def _keep_precision(
    connection: Connection, table: InputTable, rows: _Staged, in_range: sql.Composable
) -> None:
    """A column of times or durations that was only cut to the minute or second is no correction."""
    seconds = {name: "extract(epoch FROM {})" for name in rows.times if name != table.clock}
    seconds |= (
        {"duration_s": "{}::numeric"} if table is ALARM and "duration_s" in rows.columns else {}
    )
    for name, number in seconds.items():
        new, stored = (sql.SQL(number).format(sql.Identifier(of, name)) for of in ("new", "stored"))
        statement = sql.SQL(
            """
            UPDATE {rows} AS new SET {name} = stored.{name} FROM {table} AS stored
            WHERE {in_range} AND {same} AND new.{name} <> stored.{name} AND abs({new} - {stored})
                < (SELECT CASE WHEN every(mod({new}, 60) = 0) THEN 60
                               WHEN every(mod({new}, 1) = 0) THEN 1 END FROM {rows} AS new)
            """
        ).format(
            rows=rows.name,
            name=sql.Identifier(name),
            table=in_grid(table),
            in_range=in_range,
            same=_same_row(table, rows.columns),
            new=new,
            stored=stored,
        )
        connection.execute(statement)


def _apply(
    connection: Connection, table: InputTable, rows: _Staged, changes: Changes, moved: list[str]
) -> None:
    """Columns that the rows lack keep their stored values."""
    in_range: sql.Composable = sql.SQL("true")
    if table.clock:
        # Lets the index spare a small import from reading years of rows.
        clock = sql.Identifier(table.clock)
        query = sql.SQL("SELECT min({0}), max({0}) FROM {1}").format(clock, rows.name)
        (ends,) = connection.execute(query)
        in_range = sql.SQL("stored.{} BETWEEN {} AND {}").format(clock, *ends)
    if table in EVENTS:
        _keep_precision(connection, table, rows, in_range)
    corrected = sql.SQL(
        "{} AND stored.ctid <> ALL({}::tid[]) AND EXISTS (SELECT FROM {} AS new WHERE {})"
    ).format(in_range, moved, rows.name, _corrects(table, rows.columns))
    updated = keep_versions(connection, table, corrected)
    if updated or moved:
        _update(connection, table, in_grid(table), rows.name, rows.columns)
    added = connection.execute(
        sql.SQL(
            "INSERT INTO {0} ({1}) SELECT {1} FROM {2} AS new "
            "WHERE NOT EXISTS (SELECT FROM {0} AS stored WHERE {3} AND {4})"
        ).format(
            in_grid(table), _list(rows.columns), rows.name, in_range, _same_row(table, rows.columns)
        )
    ).rowcount
    changes.added += added
    changes.updated += updated
    changes.unchanged += max(rows.n_rows - added - updated, 0)
