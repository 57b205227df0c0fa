"""The columns of the input tables, and the causes that they hold."""

from collections.abc import Collection, Mapping

from psycopg import sql

from gridjob.inputs import ColumnType, InputTable
from gridjob.store.database import Connection, value

_TYPES = {"text": "text", "number": "float8", "time": "timestamptz"}


def stored_columns(connection: Connection, table: InputTable) -> dict[str, ColumnType]:
    """A column that a user made with another type is sent as text, for PostgreSQL to read."""
    found = connection.execute(
        """
        SELECT attname, CASE WHEN typname IN ('float8', 'float4', 'numeric') THEN 'number'
                             WHEN typname = 'timestamptz' THEN 'time' ELSE 'text' END
        FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
        WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum
        """,
        [f"grid.{table.name}"],
    )
    return dict(found.fetchall())


def set_columns(
    connection: Connection,
    table: InputTable,
    kinds: Mapping[str, ColumnType],
    stored: Collection[str],
) -> None:
    """Add columns, or change the type of those that are stored."""
    for name, kind in kinds.items():
        change = "ALTER TABLE {} ALTER {} TYPE {}" if name in stored else "ALTER TABLE {} ADD {} {}"
        connection.execute(
            sql.SQL(change).format(
                sql.Identifier("grid", table.name), sql.Identifier(name), sql.SQL(_TYPES[kind])
            )
        )


def undated_faults(connection: Connection) -> int:
    return value(connection, "SELECT count(*) FROM grid.fault WHERE recorded_at IS NULL")


def causes(connection: Connection) -> list[tuple[str | None, int]]:
    """Each cause, in the form that exclude_causes is compared with, and its number of rows."""
    counts: dict[str | None, int] = {}
    # Lower case is Python's here: the database's depends on its locale.
    for spelled, n_rows in connection.execute("SELECT cause, count(*) FROM grid.fault GROUP BY 1"):
        cause = (spelled or "").strip().lower() or None
        counts[cause] = counts.get(cause, 0) + n_rows
    return sorted(counts.items(), key=lambda item: (-item[1], item[0] or ""))
