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
from gridjob.inputs import ALARM, EVENTS, FAULT, MAINTENANCE, InputTable
from gridjob.store.database import Connection, value
from gridjob.store.frames import write_frame
from gridjob.store.loading import identities

Batches = Iterable[pl.DataFrame]

# A row's xmin names the transaction that wrote it, so load times cost no column in users' tables.
# A restored dump numbers its transactions afresh, and its load times are then unknown.
_KEEP_VERSIONS = """
    INSERT INTO gridjob_store.replaced_row
        (input_table, owner_id, event_at, old_row, loaded_at, is_withdrawn)
    SELECT {name}, stored.{owner}, {clock}, to_jsonb(stored.*), load.loaded_at, {is_withdrawn}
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
            changes.removed = _remove(connection, table, removed)
        if moved is not None and len(moved):
            places = _move(connection, table, moved)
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
        connection.execute(
            """
            INSERT INTO gridjob_store.load VALUES (pg_current_xact_id()::xid::text::bigint, now())
            ON CONFLICT (transaction_id) DO UPDATE SET loaded_at = excluded.loaded_at
            """
        )
        # For anyone but the table's owner this only warns.
        connection.execute(sql.SQL("ANALYZE {}").format(_grid(table)))
    return changes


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
    *ours, our_key = identities.stored(table)
    *theirs, their_key = (sql.Identifier("new", column + was) for column in identities.SCHEMA)
    return held, same.format(*ours, *theirs, our_key, their_key)


def _remove(connection: Connection, table: InputTable, rows: pl.DataFrame) -> int:
    held, same = _among(connection, table, "removed", rows)
    for is_withdrawn in (True, False):
        chosen = sql.SQL("EXISTS (SELECT FROM {} AS new WHERE {} AND new.is_withdrawn = {})")
        _keep_versions(connection, table, chosen.format(held, same, is_withdrawn), is_withdrawn)
    delete = sql.SQL("DELETE FROM {} AS stored USING {} AS new WHERE {}")
    return connection.execute(delete.format(_grid(table), held, same)).rowcount


def _move(connection: Connection, table: InputTable, rows: pl.DataFrame) -> list[str]:
    """Returns the moved rows' places, as their old versions need no keeping again."""
    held, same = _among(connection, table, "moved", rows, "_was")
    chosen = sql.SQL("EXISTS (SELECT FROM {} AS new WHERE {})").format(held, same)
    _keep_versions(connection, table, chosen)
    values = sql.SQL("({}) = (new.owner, new.at)").format(_list(table.identity[:2]))
    if table is FAULT:
        values += sql.SQL(
            ", event_id = (json_populate_record(NULL::grid.fault, "
            "json_build_object('event_id', new.key))).event_id"  # of whatever type a user gave it
        )
    update = sql.SQL(
        "UPDATE {} AS stored SET {} FROM {} AS new WHERE {} RETURNING stored.ctid::text"
    )
    return [
        place for (place,) in connection.execute(update.format(_grid(table), values, held, same))
    ]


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
    times: list[str] = []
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
        statement.format(name, _list(dict.fromkeys([*table.identity, *columns])), _grid(table))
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


def _keep_versions(
    connection: Connection, table: InputTable, condition: sql.Composable, is_withdrawn: bool = False
) -> int:
    statement = sql.SQL(_KEEP_VERSIONS).format(
        name=table.name,
        owner=sql.Identifier(table.owner),
        clock=sql.Identifier("stored", table.clock) if table.clock else sql.NULL,
        table=_grid(table),
        condition=condition,
        is_withdrawn=is_withdrawn,
    )
    return connection.execute(statement).rowcount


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
            table=_grid(table),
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
    updated = _keep_versions(connection, table, corrected)
    if updated or moved:
        _update(connection, table, _grid(table), rows.name, rows.columns)
    added = connection.execute(
        sql.SQL(
            "INSERT INTO {0} ({1}) SELECT {1} FROM {2} AS new "
            "WHERE NOT EXISTS (SELECT FROM {0} AS stored WHERE {3} AND {4})"
        ).format(
            _grid(table), _list(rows.columns), rows.name, in_range, _same_row(table, rows.columns)
        )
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
