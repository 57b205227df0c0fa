"""The columns of the input tables."""

from collections.abc import Collection, Mapping

import psycopg
from psycopg import sql

from gridjob.errors import InputError
from gridjob.inputs import ALL_TABLES, ColumnType, InputTable
from gridjob.store.database import Connection

_TYPES = {"text": "text", "number": "float8", "time": "timestamptz"}

Columns = dict[str, dict[str, ColumnType]]  # by table


def in_grid(table: InputTable) -> sql.Identifier:
    return sql.Identifier("grid", table.name)


def stored_columns(connection: Connection) -> Columns:
    """A column that a user made with another type is sent as text, for PostgreSQL to read."""
    columns: Columns = {table.name: {} for table in ALL_TABLES}
    found = connection.execute(
        """
        SELECT input, attname, CASE WHEN typname IN ('float8', 'float4', 'numeric') THEN 'number'
                                    WHEN typname = 'timestamptz' THEN 'time' ELSE 'text' END
        FROM unnest(%s::text[]) AS input
        JOIN pg_attribute ON attrelid = ('grid.' || input)::regclass
        JOIN pg_type ON pg_type.oid = atttypid
        WHERE attnum > 0 AND NOT attisdropped ORDER BY attnum
        """,
        [list(columns)],
    )
    for table, name, kind in found:
        columns[table][name] = kind
    return columns


def set_columns(
    connection: Connection,
    table: InputTable,
    kinds: Mapping[str, ColumnType],
    stored: Collection[str],
) -> None:
    """Add columns, or change the type of those that are stored."""
    for name, kind in kinds.items():
        change = "ALTER TABLE {} ALTER {} TYPE {}" if name in stored else "ALTER TABLE {} ADD {} {}"
        try:
            connection.execute(
                sql.SQL(change).format(in_grid(table), sql.Identifier(name), sql.SQL(_TYPES[kind]))
            )
        except psycopg.errors.InsufficientPrivilege:
            raise InputError(
                f"grid.{table.name} has no {kind} column {name!r}, and this role may not add it. "
                "Import the file once as the tables' owner, such as gridjob_owner."
            ) from None
