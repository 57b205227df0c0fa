"""Transactions on the database.

Each sets its limits with SET LOCAL, and none relies on the session, so a restart or a transaction
pooler between two transactions goes unnoticed.
Whichever way a statement is sent, its errors are psycopg's.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from datetime import timedelta
from functools import partial
from typing import Any, cast

import psycopg
import sqlalchemy as sa
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import namedtuple_row
from psycopg.types.json import set_json_dumps

from gridjob.store.address import Address

_JSON_DUMPS = partial(json.dumps, ensure_ascii=False)

# A peer that vanishes is noticed within a minute. The URL's own options win.
_CONNECTION_DEFAULTS = {
    "connect_timeout": 15,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
    "fallback_application_name": "gridjob",
}
# No setting of the server or the role may change what is read. With row_security off, a policy that
# would hide rows is an error. The search path stays the user's, for the names in their sources, but
# pg_catalog comes first once it is not listed. A frozen client must not keep its locks.
_LIMITS = """
    SET LOCAL statement_timeout = {};
    SET LOCAL lock_timeout = '2min';
    SET LOCAL TimeZone = 'UTC';
    SET LOCAL DateStyle = 'ISO';
    SET LOCAL extra_float_digits = 3;
    SET LOCAL IntervalStyle = 'postgres';
    SET LOCAL bytea_output = 'hex';
    SET LOCAL standard_conforming_strings = on;
    SET LOCAL array_nulls = on;
    SET LOCAL transform_null_equals = off;
    SET LOCAL quote_all_identifiers = off;
    SET LOCAL gin_fuzzy_search_limit = 0;
    SET LOCAL row_security = off;
    SET LOCAL jit = off;
    SELECT pg_catalog.set_config(
        'search_path', pg_catalog.string_agg(pg_catalog.quote_ident(name), ',' ORDER BY place), true
    )
    FROM pg_catalog.unnest(pg_catalog.current_schemas(false)) WITH ORDINALITY AS path (name, place)
    WHERE name <> 'pg_catalog' HAVING 'pg_catalog' = ANY (pg_catalog.current_schemas(false));
    SELECT set_config('idle_in_transaction_session_timeout', '10min', true)
    WHERE current_setting('idle_in_transaction_session_timeout') = '0'
"""
# The tables and views read that were made, renamed, rewritten, attached or redefined after the
# snapshot began. It lacks their catalogue rows, or sees rows whose deleter (xmax) has committed.
_REPLACED = """
    SELECT relation::regclass::text
    FROM pg_locks LEFT JOIN pg_class ON pg_class.oid = relation,
         CAST(pg_snapshot_xmin(pg_current_snapshot())::text AS int8) AS oldest
    WHERE pid = pg_backend_pid() AND locktype = 'relation' AND (pg_class.oid IS NULL OR EXISTS (
        SELECT FROM (
            SELECT pg_class.xmax
            UNION ALL SELECT xmax FROM pg_namespace WHERE oid = relnamespace
            UNION ALL SELECT xmax FROM pg_rewrite WHERE ev_class = relation
        ) AS described (deleter),
        -- xmax has 32 bits, which wrap around.
        CAST((deleter::text::int8 - oldest) & 4294967295 AS int8) AS later_by
        WHERE CASE WHEN deleter::text <> '0' AND later_by < 2147483648
                   THEN pg_xact_status((oldest + later_by)::text::xid8) = 'committed' END
    ))
    ORDER BY relation LIMIT 1
"""


class Connection(psycopg.Connection[Any]):
    """Takes SQL text and COPY itself, and statements on the declared tables through `core`."""

    core: sa.Connection  # in the same transaction


def _raise_unwrapped(context: sa.engine.ExceptionContext) -> None:
    if not context.is_pre_ping:  # which replaces a lost connection
        raise context.original_exception


class Database:
    def __init__(self, url: str, longest_statement: timedelta = timedelta(minutes=30)) -> None:
        self.address = Address.parse(url)
        self._limits = _LIMITS.format(round(1000 * longest_statement.total_seconds()))
        self._engine = self._new_engine(poolclass=sa.NullPool)

    def _new_engine(self, **pooling: Any) -> sa.Engine:
        engine = sa.create_engine(
            "postgresql+psycopg://", creator=self.connect, use_native_hstore=False, **pooling
        )
        sa.event.listen(engine, "handle_error", _raise_unwrapped)
        return engine

    @contextmanager
    def kept_open(self) -> Iterator["Database"]:
        """The same database, with one connection kept between the block's transactions."""
        kept = copy(self)
        kept._engine = self._new_engine(pool_size=1, max_overflow=-1, pool_pre_ping=True)
        try:
            yield kept
        finally:
            kept._engine.dispose()

    def connect(self) -> Connection:
        options: dict[str, Any] = _CONNECTION_DEFAULTS | conninfo_to_dict(self.address.url)
        options["client_encoding"] = "UTF8"
        connection = Connection.connect(**options, prepare_threshold=None)
        # A SQL_ASCII database takes accents in JSON only if they are not escaped.
        set_json_dumps(_JSON_DUMPS, connection)
        return connection

    @contextmanager
    def _begin(self, mode: str) -> Iterator[Connection]:
        with self._engine.begin() as core:
            connection = cast(Connection, core.connection.driver_connection)
            connection.core, connection.row_factory = core, namedtuple_row
            try:
                connection.execute(f"SET TRANSACTION {mode}; {self._limits}")
                yield connection
            except BaseException:
                # Closing rolls back too. A ROLLBACK on a lost connection would hide the error.
                core.invalidate()
                raise

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """A read-only transaction in which every query sees the same moment."""
        with self._begin("ISOLATION LEVEL REPEATABLE READ, READ ONLY") as connection:
            yield connection
            # PostgreSQL shows a table as empty if it was truncated and refilled, rewritten or
            # replaced after the snapshot began, as many nightly loads do.
            if table := value(connection, _REPLACED):
                raise psycopg.errors.SerializationFailure(
                    f"{table} was reloaded while it was being read. Try again."
                )

    def transaction(self) -> AbstractContextManager[Connection]:
        """Commits if the block ends well, else rolls back."""
        # A statement that follows a lock must see what the lock's last holder committed.
        return self._begin("ISOLATION LEVEL READ COMMITTED")


def is_passing(error: BaseException) -> bool:
    """Whether the server went away or turned us away, or another transaction got in the way."""
    if not isinstance(error, psycopg.OperationalError):
        return False
    return error.sqlstate is None or error.sqlstate.startswith(("08", "40", "57P", "53300"))


def has_no_encoding(connection: Connection) -> bool:
    """Whether the database keeps text as the bytes that each client sent."""
    return connection.info.parameter_status("server_encoding") == "SQL_ASCII"


def spare_connections(connection: Connection) -> int:
    """How many more the server, this role's limit and this database's would all allow."""
    query = """
        SELECT least(
            current_setting('max_connections')::int - count(datid),
            (SELECT nullif(rolconnlimit, -1) FROM pg_roles WHERE rolname = session_user)
                - count(*) FILTER (WHERE usename = session_user),
            (SELECT nullif(datconnlimit, -1) FROM pg_database WHERE datname = current_database())
                - count(*) FILTER (WHERE datname = current_database())
        ) FROM pg_stat_activity
    """
    return int(value(connection, query))


def lock(connection: Connection, name: str) -> None:
    """Wait for a named lock, which is held until the transaction ends."""
    key = int.from_bytes(hashlib.sha256(f"gridjob {name}".encode()).digest()[:7])
    connection.execute("SELECT pg_advisory_xact_lock(%s)", [key])


def value(connection: Connection, query: Any, parameters: Any = None) -> Any:
    """The first column of the first row, or None without a row."""
    row = connection.execute(query, parameters).fetchone()
    return row[0] if row else None
