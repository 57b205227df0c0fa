"""The log of attempts."""

from datetime import datetime
from typing import Any, Literal

from gridjob.settings import Settings
from gridjob.store.database import Connection, value

Kind = Literal["train", "score", "evaluate", "run"]
Mishap = Literal["failed", "interrupted"]

# Of two rows, `run` and `other`. An evaluation or a whole run covers every slot.
SAME_WORK = "other.kind = run.kind AND (other.as_of = run.as_of OR run.kind IN ('evaluate', 'run'))"


def start(connection: Connection, kind: Kind, as_of: datetime, settings: Settings) -> int:
    from importlib.metadata import version  # slow to load, and an idle run starts nothing

    connection.execute(
        "INSERT INTO gridjob_store.settings VALUES (%s, %s) ON CONFLICT DO NOTHING",
        [settings.hash, settings.affecting_results()],
    )
    return value(
        connection,
        """
        INSERT INTO gridjob_store.run (kind, as_of, settings_hash, status, started_at, version)
        VALUES (%s, %s, %s, 'running', now(), %s) RETURNING run_id
        """,
        [kind, as_of, settings.hash, version("gridjob")],
    )


def finish(connection: Connection, run_id: int, *, changed: bool = True) -> None:
    """Close the attempt, in the transaction that stores its result."""
    connection.execute(
        """
        UPDATE gridjob_store.run SET status = %s, finished_at = clock_timestamp(), error = NULL
        WHERE run_id = %s
        """,
        ["succeeded" if changed else "skipped", run_id],
    )


def fail(connection: Connection, run_id: int, status: Mishap, error: str) -> None:
    # A commit can succeed while its answer is lost; that attempt did not fail.
    connection.execute(
        """
        UPDATE gridjob_store.run SET status = %s, finished_at = now(), error = %s
        WHERE run_id = %s AND status IN ('running', 'abandoned')
        """,
        [status, error.replace("\0", ""), run_id],
    )


def close_dead_attempts(connection: Connection) -> None:
    """Close open attempts whose work is done, or that are a day old.

    One that turns out to be alive puts its own row right when it ends.
    """
    connection.execute(
        f"""
        UPDATE gridjob_store.run SET status = 'abandoned', finished_at = now()
        WHERE run_id IN (
            SELECT run_id FROM gridjob_store.run
            WHERE status = 'running' AND (started_at < now() - interval '1 day' OR EXISTS (
                SELECT FROM gridjob_store.run other
                WHERE {SAME_WORK} AND other.status IN ('succeeded', 'skipped')
            ))
            FOR NO KEY UPDATE SKIP LOCKED
        )
        """
    )


def last_run_failed(connection: Connection) -> bool:
    query = "SELECT status FROM gridjob_store.run WHERE kind = 'run' ORDER BY run_id DESC LIMIT 1"
    return value(connection, query) == "failed"


def out_of_attempts(connection: Connection, kind: Kind, settings: Settings) -> set[datetime]:
    """The slots or cut-offs that have failed too often in the last 24 hours."""
    rows = connection.execute(
        """
        SELECT as_of FROM gridjob_store.run
        WHERE status = 'failed' AND started_at > now() - interval '1 day'
          AND (kind, settings_hash) = (%s, %s)
        GROUP BY as_of HAVING count(*) >= %s
        """,
        [kind, settings.hash, settings.operations.attempts_per_day],
    )
    return {row.as_of for row in rows}


def find_run(connection: Connection, run_id: int) -> Any:
    """The attempt, with its settings and whatever it stored. None if there is no such run."""
    return connection.execute(
        """
        SELECT r.kind, r.as_of, r.status, r.version, r.settings_hash, t.document AS settings,
               s.slot_id, s.model_choice, coalesce(s.digest, m.digest) AS digest,
               coalesce(s.model_id, m.model_id) AS model_id,
               coalesce(s.inputs, m.inputs) AS inputs
        FROM gridjob_store.run r JOIN gridjob_store.settings t USING (settings_hash)
        LEFT JOIN gridjob_store.slot s USING (run_id)
        LEFT JOIN gridjob_store.model m ON m.run_id = r.run_id
        WHERE r.run_id = %s::numeric
        """,
        [run_id],
    ).fetchone()
