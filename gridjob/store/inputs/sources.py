"""Each input's rows, wherever the settings say they are. All reading of inputs starts here.

Names and queries are the user's and may hold %, so no statement built on these takes parameters.
"""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from typing import Any

import psycopg
from psycopg import sql
from psycopg.rows import tuple_row

from gridjob.errors import InputError, JobError
from gridjob.inputs import FAULT, FEEDER, WEATHER_FORECAST, ColumnType, InputTable
from gridjob.settings import Settings
from gridjob.settings.sources import Source
from gridjob.states.knowledge import delays, is_hidden_until_past
from gridjob.store.database import Connection, Database, has_no_encoding, value
from gridjob.store.inputs.columns import FIRST_TIME, LAST_TIME, Column, match_columns


@dataclass(frozen=True)
class Rows:
    """An input under gridjob's names and types."""

    connection: Connection  # to the database that holds them
    table: InputTable
    fields: Mapping[str, Column]
    relation: sql.Composable
    conditions: tuple[sql.Composable, ...] = ()
    as_of: datetime | None = None

    @property
    def columns(self) -> dict[str, ColumnType]:
        return {name: field.kind for name, field in self.fields.items()}

    @property
    def clock(self) -> Column:
        return self.fields[str(self.table.clock)]

    @property
    def hidden_times(self) -> list[str]:
        """The source's times, such as restored_at, that are null until they have come."""
        return [
            name
            for name, field in self.fields.items()
            if field.kind == "time" and field.theirs and is_hidden_until_past(self.table, name)
        ]

    def column(self, name: str) -> sql.Composable:
        """SQL for a column's cleaned value. A time later than `as_of` is null."""
        field = self.fields[name]
        if name not in self.hidden_times:
            return field.value
        return sql.SQL("CASE WHEN {0} BETWEEN {1} AND {2} THEN {0} END").format(
            field.value, FIRST_TIME, self.as_of or LAST_TIME
        )

    @property
    def select(self) -> sql.Composable:
        return sql.SQL(", ").join(map(self.column, self.fields))

    @property
    def source(self) -> sql.Composable:
        """FROM and WHERE."""
        conditions = sql.SQL(" AND ").join(self.conditions)
        return sql.SQL("FROM {} AS source WHERE {}").format(self.relation, conditions)

    @property
    def query(self) -> sql.Composable:
        """A whole SELECT with named columns, to run or to select from."""
        named = (
            self.column(name) + sql.SQL(" AS {}").format(sql.Identifier(name))
            for name in self.fields
        )
        return sql.SQL("SELECT {} {}").format(sql.SQL(", ").join(named), self.source)

    def where(self, *conditions: sql.Composable) -> "Rows":
        return replace(self, conditions=(*self.conditions, *conditions))

    def since(self, moment: datetime | sql.Composable) -> "Rows":
        return self.where(self.clock.compared(">=", moment))

    def before(self, moment: datetime | sql.Composable) -> "Rows":
        return self.where(self.clock.compared("<", moment))

    def only(self, names: Sequence[str]) -> "Rows":
        return replace(self, fields={name: self.fields[name] for name in names})


# Gives an input as it would be with other rows laid over it.
Overlay = Callable[[Rows], Rows]


class InputReader:
    def __init__(
        self, connection: Connection, settings: Settings, stack: ExitStack, overlay: Overlay
    ) -> None:
        self.settings = settings
        self._stack = stack
        self._connections: dict[str | None, Connection] = {None: connection}
        self._as_spelled = cache(self._locate)
        self._cleaned = cache(lambda table: overlay(self._respelled(self._as_spelled(table))))

    def rows(self, table: InputTable, as_of: datetime | None = None) -> Rows:
        """The rows that could be known at `as_of`, or else all that have an id and a time."""
        rows = replace(self._cleaned(table), as_of=as_of)
        if table.clock:
            rows = rows.since(FIRST_TIME)
        if as_of is None:
            return rows.before(LAST_TIME) if table.clock else rows
        for name, delay in delays(table, self.settings).items():
            column, limit = rows.fields[name], as_of - delay
            if name == table.clock:
                rows = rows.where(column.compared("<=", limit))
            else:
                rows = rows.where(
                    sql.SQL("({0} IS NULL OR {0} <= {1})").format(column.value, limit)
                )
        return rows

    def _respelled(self, rows: Rows) -> Rows:
        """Where either side is citext, ids and areas take the feeder list's letter case."""
        fields, sources = dict(rows.fields), self.settings.sources
        # Our own list is text, but one inferred from their faults is of their type.
        list_is_theirs = sources.feeder or (sources.fault and rows.table is not FAULT)
        if not list_is_theirs and all(field.type != "citext" for field in fields.values()):
            return rows
        register = self._as_spelled(FEEDER)
        for name, field in rows.fields.items():
            listed = "feeder_id" if name == "predecessor_id" else name
            if rows.table is not FEEDER and listed not in ("feeder_id", "weather_area"):
                continue
            model = register.fields[listed]
            if field.kind == "text" and "citext" in (field.type, model.type):
                fields[name] = replace(
                    field, spellings=_spellings(register, model, rows.connection)
                )
        return replace(rows, fields=fields)

    def _locate(self, table: InputTable) -> Rows:
        source = self.settings.sources.of(table.name)
        if source is None:
            rows = self._describe(table, Source(table=f"grid.{table.name}"))
            if table is FEEDER and self.settings.sources.fault and not any_rows(rows):
                return self._inferred_feeders()
            return rows
        try:
            return self._describe(table, source)
        except (psycopg.ProgrammingError, psycopg.DataError, psycopg.NotSupportedError) as error:
            raise InputError(f"sources.{table.name}: {_explained(error)}") from None

    def _describe(self, table: InputTable, source: Source) -> Rows:
        connection = self._connect(table, source)
        if source.encoding and not has_no_encoding(connection):
            raise InputError(f"sources.{table.name}: encoding is only for a SQL_ASCII database.")
        relation: sql.Composable
        if source.table:
            (parts,) = connection.execute("SELECT parse_ident(%s)", [source.table]).fetchall()[0]
            relation = sql.Identifier(*parts)
        else:
            # The new lines end any comment of the user's.
            relation = sql.SQL("(\n{}\n)").format(sql.SQL(str(source.query).rstrip("; \t\r\n")))
        if source.where:
            relation = sql.SQL("(SELECT * FROM {} {} WHERE (\n{}\n))").format(
                relation, sql.SQL("" if source.table else "AS query"), sql.SQL(source.where)
            )
        empty = connection.cursor(row_factory=tuple_row)  # their names need not suit a named tuple
        empty.execute(sql.SQL("SELECT * FROM {} AS source LIMIT 0").format(relation))
        described = empty.description or []
        named = "SELECT oid, typname FROM pg_type WHERE oid = ANY(%s::oid[])"
        names = dict(connection.execute(named, [[c.type_code for c in described]]).fetchall())
        types = {column.name: names[column.type_code] for column in described}
        if len(types) < len(described):
            raise InputError(f"sources.{table.name}: two of its columns have the same name.")
        fields = match_columns(table, source, types, self.settings.timezone)
        has_owner = sql.SQL("{} IS NOT NULL").format(fields[table.owner].value)
        rows = Rows(connection, table, fields, relation, (has_owner,))
        if table is WEATHER_FORECAST:
            valid_at = fields[str(table.subject)].value
            return rows.where(
                sql.SQL("{} BETWEEN {} AND {}").format(valid_at, FIRST_TIME, LAST_TIME)
            )
        return rows

    def _connect(self, table: InputTable, source: Source) -> Connection:
        url = f"postgresql://?service={source.service}" if source.service else None
        if source.url_variable and not (url := os.environ.get(source.url_variable)):
            raise InputError(
                f"sources.{table.name}: the environment variable that url_variable names, "
                f"{source.url_variable}, is not set. Set it to the database's postgresql:// URL."
            )
        if url not in self._connections:
            try:
                database = Database(str(url))
            except InputError as error:
                message = str(error).replace("GRIDJOB_DATABASE_URL", str(source.url_variable))
                raise InputError(message) from None
            try:
                self._connections[url] = self._stack.enter_context(database.snapshot())
            except psycopg.Error as error:
                raise JobError(
                    f"sources.{table.name}: cannot connect to {database.address.public}: {error}"
                ) from None
            if self._connections[url].info.server_version < 140_000:
                raise InputError(f"sources.{table.name}: gridjob needs PostgreSQL 14 or newer.")
        return self._connections[url]

    def _inferred_feeders(self) -> Rows:
        faults = self._as_spelled(FAULT)
        faults = faults.since(FIRST_TIME).before(LAST_TIME)
        ids = faults.fields["feeder_id"]
        if ids.type == "citext":
            ids = replace(ids, spellings=_spellings(faults, ids, faults.connection))
            faults = replace(faults, fields={**faults.fields, "feeder_id": ids})
        fields = {name: Column(kind) for name, kind in FEEDER.columns.items()} | {
            "feeder_id": Column("text", "feeder_id", "citext" if ids.spellings else "text"),
            "in_service_from": Column("time", "known_from", "timestamptz"),
        }
        relation = sql.SQL("({})").format(first_known([faults]))
        return Rows(faults.connection, FEEDER, fields, relation, (sql.SQL("true"),))


@contextmanager
def open_inputs(
    connection: Connection, settings: Settings, overlay: Overlay | None = None
) -> Iterator[InputReader]:
    """The inputs, read through `connection` or through one snapshot of each other database."""
    with ExitStack() as stack:
        try:
            yield InputReader(connection, settings, stack, overlay or (lambda rows: rows))
        except psycopg.DataError as error:
            raise InputError(f"An input cannot be read: {_explained(error)}") from None


def _spellings(rows: Rows, column: Column, reader: Connection) -> str | None:
    """For Column.spellings, in the reader's idea of lower case. The earliest row's spelling wins.

    Texts that differ only in case stay apart if the column itself tells them apart.
    """
    first = sql.SQL("min({}), ").format(rows.clock.raw) if rows.table.clock else sql.SQL("")
    query = sql.SQL('SELECT {} COLLATE "C" {} GROUP BY 1 ORDER BY {}1')
    found = rows.connection.execute(query.format(column.value, rows.source, first))
    return value(
        reader,
        """
        SELECT jsonb_object_agg(folded, spelled)::text FROM (
            SELECT lower(text), (array_agg(text ORDER BY place))[1]
            FROM unnest(%s::text[]) WITH ORDINALITY AS listed (text, place)
            GROUP BY 1 HAVING %s OR count(*) = 1
        ) AS chosen (folded, spelled)
        """,
        [[text for (text,) in found if text], column.type == "citext"],
    )


def any_rows(rows: Rows) -> bool:
    return value(rows.connection, sql.SQL("SELECT EXISTS (SELECT {})").format(rows.source))


def first_known(feeds: Sequence[Rows]) -> sql.Composable:
    """A query for each feeder_id in the feeds, and known_from: just after its first known row.

    Listed any earlier, a feeder would tell a backtest which feeders are going to fault.
    """
    rows = sql.SQL(" UNION ALL ").join(
        sql.SQL("SELECT {} AS feeder_id, greatest({} + '1s', {}) AS at {}").format(
            feed.column("feeder_id"), feed.clock.value, feed.column("recorded_at"), feed.source
        )
        for feed in feeds
    )
    return sql.SQL("SELECT feeder_id, min(at) AS known_from FROM ({}) AS feeds GROUP BY 1").format(
        rows
    )


def _explained(error: psycopg.Error) -> str:
    quoting = "Write names as in SQL, quoting capitals and spaces: table = 'oms.\"Outage Log\"'."
    remedies: dict[Any, str] = {
        "42P01": quoting,
        "22023": quoting,
        "22021": "Its database is SQL_ASCII and holds text that is not UTF-8. In each of its "
        '[sources] sections, name the encoding, as in: encoding = "WIN1252".',
        "42501": "gridjob's role needs USAGE on the schema and SELECT on the table. "
        "If it may read only some columns, name them in a query. Under row-level security it "
        "needs BYPASSRLS, or a view that belongs to the table's owner.",
    }
    remedy = remedies.get(error.sqlstate, error.diag.message_hint or "")
    return f"{error.diag.message_primary or error}. {remedy}".rstrip()
