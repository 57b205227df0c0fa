"""Merging imported rows into the input tables, keeping every version that is replaced.

Column names are the user's and may hold %, so no statement here takes parameters.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import polars as pl
import psycopg
from psycopg import sql

from gridjob.errors import InputError
from gridjob.inputs import ALARM, FAULT, MAINTENANCE, InputTable
from gridjob.store.database import Connection, value
from gridjob.store.frames import write_frame

Batches = Iterable[pl.DataFrame]

# A row's xmin names the transaction that wrote it, so load times cost no column in users' tables.
# A restored dump numbers its transactions afresh, and its load times are then unknown.
_KEEP_VERSIONS = """
    INSERT INTO gridjob_store.replaced_row (input_table, owner_id, event_at, old_row, loaded_at)
    SELECT {name}, stored.{owner}, {clock}, to_jsonb(stored.*), load.loaded_at
    FROM {table} AS stored
    LEFT JOIN gridjob_store.load ON load.transaction_id = stored.xmin::text::bigint
                                AND load.xmin = stored.xmin
    WHERE {condition}
"""


@dataclass
class Changes:
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    repeated: int = 0  # given again later in the same import
    moved: int = 0  # to another table, by a corrected outage log


@dataclass(frozen=True)
class _Staged:
    name: sql.Identifier
    columns: list[str]
    n_rows: int


def merge(connection: Connection, table: InputTable, deliveries: Sequence[Batches]) -> Changes:
    """Each delivery has one set of columns and no identity twice. Later ones win."""
    changes = Changes()
    try:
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
            _apply(connection, table, rows, changes)
    except (psycopg.DataError, psycopg.IntegrityError) as error:
        raise InputError(
            f"grid.{table.name} refused a row: {error.diag.message_primary}. Nothing was loaded."
        ) from None
    if changes.added or changes.updated:
        connection.execute(
            """
            INSERT INTO gridjob_store.load VALUES (pg_current_xact_id()::xid::text::bigint, now())
            ON CONFLICT (transaction_id) DO UPDATE SET loaded_at = excluded.loaded_at
            """
        )
        # For anyone but the table's owner this only warns.
        connection.execute(sql.SQL("ANALYZE {}").format(_grid(table)))
    return changes


def _grid(table: InputTable) -> sql.Identifier:
    return sql.Identifier("grid", table.name)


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
        newest = value(connection, query.format(sql.Identifier(table.clock), _grid(table)))
    name = sql.Identifier("pg_temp", f"new_{table.name}_{number}")
    columns: list[str] = []
    n_rows = 0
    for batch in batches:
        if table.clock and alone:
            is_new = pl.col(table.clock) > newest if newest else pl.lit(True)
            new, batch = batch.filter(is_new), batch.filter(~is_new)
            if len(new):
                write_frame(connection, _grid(table), new)
                changes.added += len(new)
        if batch.is_empty():
            continue
        if not columns:
            columns = batch.columns
            _create_like(connection, name, table, columns)
        write_frame(connection, name, batch)
        n_rows += len(batch)
    if n_rows:
        connection.execute(sql.SQL("ANALYZE {} ({})").format(name, _list(table.required)))
    return _Staged(name, columns, n_rows)


def _create_like(
    connection: Connection, name: sql.Identifier, table: InputTable, columns: Iterable[str]
) -> None:
    statement = sql.SQL("CREATE TEMP TABLE {} ON COMMIT DROP AS SELECT {} FROM {} WITH NO DATA")
    connection.execute(
        statement.format(name, _list(dict.fromkeys([*table.identity, *columns])), _grid(table))
    )


def _same_row(table: InputTable) -> sql.Composable:
    return sql.SQL(" AND ").join(
        sql.SQL(
            "stored.{0} = new.{0}"
            if name in table.required
            else "coalesce(stored.{0}, '') = coalesce(new.{0}, '')"
        ).format(sql.Identifier(name))
        for name in table.identity
    )


def _corrects(table: InputTable, columns: Sequence[str]) -> sql.Composable:
    return sql.SQL("{} AND ROW({}) IS DISTINCT FROM ROW({})").format(
        _same_row(table), _list(columns, "stored"), _list(columns, "new")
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


def _keep_versions(connection: Connection, table: InputTable, condition: sql.Composable) -> int:
    statement = sql.SQL(_KEEP_VERSIONS).format(
        name=table.name,
        owner=sql.Identifier(table.owner),
        clock=sql.Identifier("stored", table.clock) if table.clock else sql.NULL,
        table=_grid(table),
        condition=condition,
    )
    return connection.execute(statement).rowcount


def _apply(connection: Connection, table: InputTable, rows: _Staged, changes: Changes) -> None:
    """Columns that the rows lack keep their stored values."""
    in_range: sql.Composable = sql.SQL("true")
    if table.clock:
        # Lets the index spare a small import from reading years of rows.
        clock = sql.Identifier(table.clock)
        query = sql.SQL("SELECT min({0}), max({0}) FROM {1}").format(clock, rows.name)
        (ends,) = connection.execute(query)
        in_range = sql.SQL("stored.{} BETWEEN {} AND {}").format(clock, *ends)
    corrected = sql.SQL("{} AND EXISTS (SELECT FROM {} AS new WHERE {})").format(
        in_range, rows.name, _corrects(table, rows.columns)
    )
    updated = _keep_versions(connection, table, corrected)
    if updated:
        _update(connection, table, _grid(table), rows.name, rows.columns)
    added = connection.execute(
        sql.SQL(
            "INSERT INTO {0} ({1}) SELECT {1} FROM {2} AS new "
            "WHERE NOT EXISTS (SELECT FROM {0} AS stored WHERE {3} AND {4})"
        ).format(_grid(table), _list(rows.columns), rows.name, in_range, _same_row(table))
    ).rowcount
    changes.added += added
    changes.updated += updated
    changes.unchanged += max(rows.n_rows - added - updated, 0)


def remove_reclassified(
    connection: Connection, rows: Mapping[str, Sequence[Batches]], kinds: Mapping[str, str]
) -> dict[str, int]:
    """Take an outage from its old table when a split log now puts it in another.

    An outage that was still open in one export is a fault; the next may show it was momentary.
    `kinds` marks the rows that splitting puts in tables other than the faults.
    """
    connection.execute(
        "CREATE TEMP TABLE outage (feeder_id text, at timestamptz, class text) ON COMMIT DROP"
    )
    tables = [table for table in (FAULT, ALARM, MAINTENANCE) if table.name in rows]
    for table in tables:
        for batch in (batch for batches in rows[table.name] for batch in batches):
            if table.name in kinds:
                batch = batch.filter(
                    batch.get_column("kind", default=pl.Series([""])) == kinds[table.name]
                )
            outages = batch.select("feeder_id", at=table.clock, **{"class": pl.lit(table.name)})
            write_frame(connection, sql.Identifier("pg_temp", "outage"), outages)
    connection.execute("ANALYZE pg_temp.outage")
    moved = {}
    for table in tables:
        elsewhere = sql.SQL(
            """
            (stored.feeder_id, stored.{}) IN (
                SELECT feeder_id, at FROM pg_temp.outage GROUP BY 1, 2 HAVING every(class <> {})
            )"""
        ).format(sql.Identifier(str(table.clock)), table.name)
        if table.name in kinds:
            elsewhere += sql.SQL(" AND stored.kind = {}").format(kinds[table.name])
        moved[table.name] = _keep_versions(connection, table, elsewhere)
        connection.execute(
            sql.SQL("DELETE FROM {} AS stored WHERE {}").format(_grid(table), elsewhere)
        )
    return moved
