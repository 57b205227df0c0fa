"""The log of attempts."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from importlib.metadata import version
from typing import Literal

import psycopg

from gridjob.errors import JobError
from gridjob.settings import Settings
from gridjob.store.address import redact
from gridjob.store.database import Connection, Database, value

Kind = Literal["train", "score", "evaluate"]
log = logging.getLogger(__name__)


def describe_failure(error: BaseException) -> str:
    """What went wrong, fit for a log or a table."""
    speaks_for_itself = isinstance(error, JobError | psycopg.Error | OSError)
    text = str(error) if speaks_for_itself else f"{type(error).__name__}: {error}"
    return redact(text.strip())


@contextmanager
def attempt(database: Database, kind: Kind, as_of: datetime, settings: Settings) -> Iterator[int]:
    """Log an attempt and yield its run id. The block calls `finish` where it stores its result."""
    with database.transaction() as connection:
        connection.execute(
            "INSERT INTO gridjob_store.settings VALUES (%s, %s) ON CONFLICT DO NOTHING",
            [settings.hash, settings.affecting_results()],
        )
        run_id = value(
            connection,
            """
            INSERT INTO gridjob_store.run (kind, as_of, settings_hash, status, started_at, version)
            VALUES (%s, %s, %s, 'running', now(), %s) RETURNING run_id
            """,
            [kind, as_of, settings.hash, version("gridjob")],
        )
    try:
        yield run_id
    except BaseException as error:
        fail(database, run_id, describe_failure(error))
        raise


def finish(connection: Connection, run_id: int, *, changed: bool = True) -> None:
    """Close the attempt, in the transaction that stores its result.

    Other open attempts at the same work are closed as abandoned. One that is still alive puts its
    own row right when it ends.
    """
    connection.execute(
        """
        UPDATE gridjob_store.run AS other
        SET finished_at = clock_timestamp(), error = NULL,
            status = CASE WHEN other.run_id = this.run_id THEN %s ELSE 'abandoned' END
        FROM gridjob_store.run AS this
        WHERE this.run_id = %s AND other.kind = this.kind
          AND (other.as_of = this.as_of OR this.kind = 'evaluate')
          AND (other.run_id = this.run_id OR other.status = 'running')
        """,
        ["succeeded" if changed else "skipped", run_id],
    )


def fail(database: Database, run_id: int, error: str) -> None:
    try:
        with database.transaction() as connection:
            # A commit can succeed while its answer is lost; that attempt did not fail.
            connection.execute(
                """
                UPDATE gridjob_store.run SET status = 'failed', finished_at = now(), error = %s
                WHERE run_id = %s AND status IN ('running', 'abandoned')
                """,
                [error, run_id],
            )
    except psycopg.Error:
        log.warning("Could not record that run %s failed. A later run will close it.", run_id)
