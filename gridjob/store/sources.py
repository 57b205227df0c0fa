"""The SQL for each input table's rows as they could be known at a moment."""

from dataclasses import dataclass
from datetime import datetime

from psycopg import sql

from gridjob.inputs import ColumnType, InputTable
from gridjob.settings import Settings
from gridjob.store.database import Connection

# PostgreSQL's type categories. Whatever else a user's column holds is read as text.
_CATEGORIES: dict[str, ColumnType] = {"N": "number", "B": "number", "D": "time"}
_CLEANED = {
    "text": "nullif({0}::text, '')",
    # NaN sorts above infinity, so it fails this test too.
    "number": "CASE WHEN abs({0}::float8) < 'Infinity' THEN {0}::float8 END",
    "time": "CASE WHEN {0} >= '0100-01-01' AND {0} <= {1} THEN {0}::timestamptz END",
}


@dataclass(frozen=True)
class KnownRows:
    """An input table as of a moment. This is where nothing gets to see the future."""

    columns: dict[str, ColumnType]
    select: sql.Composable  # the columns, in that order
    source: sql.Composable  # FROM ... WHERE ...


def known_rows(
    connection: Connection, table: InputTable, as_of: datetime, settings: Settings
) -> KnownRows:
    found = connection.execute(
        """
        SELECT attname, CASE WHEN typname IN ('time', 'timetz') THEN 'S' ELSE typcategory END
        FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
        WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped
        """,
        [f"grid.{table.name}"],
    ).fetchall()
    categories = dict(found)
    own = sorted(set(categories) - set(table.columns))
    columns = {**table.columns, **{name: _CATEGORIES.get(categories[name], "text") for name in own}}
    recorded_by = as_of + settings.schedule.wait_for_data

    def cleaned(name: str) -> sql.Composable:
        column = sql.SQL("{}::int" if categories[name] == "B" else "{}")
        latest = recorded_by if name == "recorded_at" else as_of
        return sql.SQL(_CLEANED[columns[name]]).format(column.format(sql.Identifier(name)), latest)

    if table.clock:
        known = sql.SQL(
            "{0} >= '0100-01-01' AND {0} < {1} AND (recorded_at IS NULL OR recorded_at <= {2})"
        ).format(sql.Identifier(table.clock), as_of, recorded_by)
    else:
        known = sql.SQL("(in_service_from IS NULL OR in_service_from <= {})").format(as_of)
    source = sql.SQL("FROM {} WHERE {}").format(sql.Identifier("grid", table.name), known)
    return KnownRows(columns, sql.SQL(", ").join(map(cleaned, columns)), source)
