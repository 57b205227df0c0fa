"""Transactions on the database.

Each has a connection of its own and sets its limits with SET LOCAL. Nothing outlives it, so a
restart or a transaction pooler between two transactions goes unnoticed.
"""

import hashlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import namedtuple_row

from gridjob.store.address import Address

Connection = psycopg.Connection[Any]

# A peer that vanishes is noticed within a minute. The URL's own options win.
_CONNECTION_DEFAULTS = {
    "connect_timeout": 15,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
    "fallback_application_name": "gridjob",
    "client_encoding": "UTF8",
}
# The formats are fixed because frames are read as text. A frozen client must not keep its locks.
_LIMITS = """
    SET LOCAL statement_timeout = {};
    SET LOCAL lock_timeout = '2min';
    SET LOCAL TimeZone = 'UTC';
    SET LOCAL DateStyle = 'ISO';
    SET LOCAL extra_float_digits = 3;
    SET LOCAL jit = off;
    SELECT set_config('idle_in_transaction_session_timeout', '10min', true)
    WHERE current_setting('idle_in_transaction_session_timeout') = '0'
"""
# The tables read whose file is newer than the snapshot. pg_relation_filenode sees past it.
_REWRITTEN = """
    SELECT relation::regclass::text FROM pg_locks
    WHERE pid = pg_backend_pid() AND pg_relation_filenode(relation) IS NOT NULL AND NOT EXISTS (
        SELECT FROM pg_class WHERE oid = relation AND relfilenode IN (0, pg_relation_filenode(oid))
    )
    ORDER BY relation LIMIT 1
"""


class Database:
    def __init__(self, url: str, longest_statement: timedelta = timedelta(minutes=30)) -> None:
        self.address = Address.parse(url)
        self.limits = _LIMITS.format(round(1000 * longest_statement.total_seconds()))

    def connect(self) -> Connection:
        options: dict[str, Any] = _CONNECTION_DEFAULTS | conninfo_to_dict(self.address.url)
        return psycopg.connect(**options, prepare_threshold=None)

    @contextmanager
    def _begin(self, mode: str) -> Iterator[Connection]:
        with self.connect() as connection:
            connection.row_factory = namedtuple_row
            connection.execute(f"SET TRANSACTION {mode}; {self.limits}")
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """A read-only transaction in which every query sees the same moment."""
        with self._begin("ISOLATION LEVEL REPEATABLE READ, READ ONLY") as connection:
            yield connection
            # PostgreSQL shows a table as empty if it was truncated and refilled, rewritten or
            # replaced after the snapshot began, as many nightly loads do.
            if table := value(connection, _REWRITTEN):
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


def lock(connection: Connection, name: str) -> None:
    """Wait for a named lock, which is held until the transaction ends."""
    key = int.from_bytes(hashlib.sha256(f"gridjob {name}".encode()).digest()[:7])
    connection.execute("SELECT pg_advisory_xact_lock(%s)", [key])


def value(connection: Connection, query: Any, parameters: Any = None) -> Any:
    """The first column of the first row, or None without a row."""
    row = connection.execute(query, parameters).fetchone()
    return row[0] if row else None
