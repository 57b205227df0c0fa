"""What the database knows of the job's processes: that one lives, and that two share it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from uuid import uuid4

import psycopg
import sqlalchemy as sa

from gridjob.store.database import Connection, Database, value
from gridjob.store.definitions import key, table

BACKFILL_TOKEN = table("backfill_token", key("token", sa.Text))


@contextmanager
def idle_session(database: Database) -> Iterator[int | None]:
    """The server's pid for a session that ends with this process, however that ends.

    None behind a pooler, whose sessions belong to no one client.
    """
    with closing(database.connect()) as connection:
        connection.autocommit = True
        pid = connection.info.backend_pid
        is_direct = value(connection, "SELECT pg_backend_pid()") == pid
        if is_direct:
            connection.execute("SET idle_session_timeout = 0")
        else:
            connection.close()
        yield pid if is_direct else None


@contextmanager
def new_token(database: Database) -> Iterator[str]:
    """Found by every route to this database, and in no earlier copy of it."""
    token = uuid4().hex
    with database.transaction() as connection:
        connection.core.execute(BACKFILL_TOKEN.insert().values(token=token))
    try:
        yield token
    finally:
        with suppress(psycopg.Error), database.transaction() as connection:
            connection.core.execute(BACKFILL_TOKEN.delete().filter_by(token=token))


def has_token(connection: Connection, token: str) -> bool:
    return connection.core.scalar(BACKFILL_TOKEN.select().filter_by(token=token)) is not None
