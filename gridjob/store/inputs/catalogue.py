"""A utility's own tables, and pieces of SQL over them for the settings file."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from psycopg import sql

from gridjob.store.database import Connection


class Relation(NamedTuple):
    name: str
    sql_name: str  # with its schema, quoted where SQL needs it
    types: dict[str, str]  # PostgreSQL's names, by column


def readable_relations(connection: Connection, schema: str | None) -> list[Relation]:
    rows = connection.execute(
        """
        SELECT relname, format('%%I.%%I', nspname, relname),
               json_object_agg(attname, coalesce(base.typname, own.typname) ORDER BY attnum)
        FROM pg_class
        JOIN pg_namespace ON pg_namespace.oid = relnamespace
        JOIN pg_attribute ON attrelid = pg_class.oid AND attnum > 0 AND NOT attisdropped
        JOIN pg_type AS own ON own.oid = atttypid
        LEFT JOIN pg_type AS base ON base.oid = own.typbasetype
        WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND relispopulated AND NOT relispartition
          AND coalesce(nspname = %s, nspname !~ '^(pg_.*|information_schema|grid(job.*)?)$')
          AND has_schema_privilege(relnamespace, 'USAGE')
          AND has_table_privilege(pg_class.oid, 'SELECT')
        GROUP BY nspname, relname ORDER BY nspname, relname
        """,
        [schema],
    )
    return [Relation(*row) for row in rows]


def _quoted(name: str) -> str:
    return sql.Identifier(name).as_string()


def with_columns(relation: Relation, added: Mapping[str, str], parts: Collection[str]) -> str:
    """A query with further columns, given as SQL by name, in place of their parts."""
    joined = [f"{value} AS {_quoted(name)}" for name, value in added.items()]
    others = [_quoted(name) for name in relation.types if name not in (*parts, *added)]
    return f"SELECT {', '.join(joined + others)} FROM {relation.sql_name}"


def joined_id(parts: Sequence[str]) -> str:
    return " || ' ' || ".join(f"{_quoted(part)}::text" for part in parts)


def joined_time(date: str, clock: str, not_before: str | None) -> str:
    """A clock that is earlier than the one named `not_before` is past midnight."""
    day, time = f"{_quoted(date)}::date", f"{_quoted(clock)}::time"
    if not_before:
        day += f" + ({time} < {_quoted(not_before)}::time)::int"
    return f"{day} + {time}"


def midnight(date: str, days_later: int) -> str:
    return f"({_quoted(date)}::date + {days_later})::timestamp"


def is_none_of(column: str, values: Sequence[str], is_bytes: bool) -> str:
    # Untyped literals take the column's type, be it text, a number or a truth value.
    listed = sql.SQL(", ").join(values).as_string()
    # A database with no encoding may hold an accent in UTF-8 or in Windows-1252.
    for text in (text for text in values if is_bytes and not text.isascii()):
        listed += ", E'" + "".join(f"\\x{b:02x}" for b in text.encode("cp1252", "replace")) + "'"
    return f"({_quoted(column)} IN ({listed})) IS NOT TRUE"


def lasts_up_to(start: str, end: str, seconds: int) -> str:
    # PostgreSQL cannot subtract from an infinite end.
    start, end = _quoted(start), _quoted(end)
    return f"{end} BETWEEN {start} AND {start} + interval '{seconds}s'"
