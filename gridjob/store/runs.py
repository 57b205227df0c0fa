"""The log of attempts."""

from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from gridjob.settings import Settings
from gridjob.store.database import Connection, value
from gridjob.store.definitions import TIMESTAMPTZ, View, metadata, required

RUN = sa.Table(
    "run",
    metadata,
    sa.Column("run_id", sa.BigInteger, sa.Identity(), primary_key=True),
    required("kind", sa.Text),
    required("as_of", TIMESTAMPTZ),
    required("settings_hash", sa.ForeignKey("settings.settings_hash")),
    required("status", sa.Text),
    required("started_at", TIMESTAMPTZ),
    sa.Column("finished_at", TIMESTAMPTZ),
    sa.Column("error", sa.Text),
    required("version", sa.Text),
    sa.Index("run_by_work", "kind", "as_of"),
    sa.Index(
        "run_unsettled",
        "status",
        "started_at",
        postgresql_where=sa.text("status IN ('running', 'failed')"),
    ),
)
RUN_SESSION = sa.Table(
    "run_session",
    metadata,
    sa.Column("run_id", sa.ForeignKey("run.run_id", ondelete="CASCADE"), primary_key=True),
    required("backend_pid", sa.Integer),
)

Kind = Literal["train", "score", "evaluate", "run"]
Mishap = Literal["failed", "interrupted"]

KILLED = "Its process was killed, perhaps for lack of memory, or lost the database."

# Conditions on a row named `run`. An evaluation or a whole run covers every slot.
_DONE_SINCE = """EXISTS (
    SELECT FROM gridjob_store.run other
    WHERE other.kind = run.kind AND (other.as_of = run.as_of OR run.kind IN ('evaluate', 'run'))
      AND other.status IN ('succeeded', 'skipped')
      AND (other.run_id > run.run_id OR other.finished_at > run.started_at)
)"""
# A standby does not see the primary's sessions.
_SESSION_ENDED = """(NOT pg_is_in_recovery() AND run.run_id IN (
    SELECT run_id FROM gridjob_store.run_session WHERE NOT EXISTS (
        SELECT FROM pg_stat_activity WHERE pid = backend_pid AND datname = current_database()
    )
))"""
OUTSTANDING_FAILURE = f"""
    (run.status IN ('failed', 'abandoned') OR run.status = 'running' AND {_SESSION_ENDED})
    AND NOT {_DONE_SINCE}
"""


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


def tie_to_session(connection: Connection, run_id: int, backend_pid: int | None) -> None:
    """From now on, the attempt counts as killed if that session ends before it does."""
    connection.execute(
        """
        INSERT INTO gridjob_store.run_session
        SELECT %s, pid FROM pg_stat_activity WHERE pid = %s::int
        """,
        [run_id, backend_pid],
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


def close_dead_attempts(connection: Connection, settings: Settings) -> None:
    """Close open attempts whose session has ended, or that are too old to be alive.

    One that turns out to be alive puts its own row right when it ends.
    """
    connection.execute(
        f"""
        UPDATE gridjob_store.run SET status = 'abandoned', finished_at = now(), error = %s
        WHERE run_id IN (
            SELECT run_id FROM gridjob_store.run
            WHERE status = 'running' AND (
                {_SESSION_ENDED}
                OR run_id NOT IN (SELECT run_id FROM gridjob_store.run_session) AND {_DONE_SINCE}
                -- A training is a single step, so it cannot outlive the deadline.
                OR started_at < now() - CASE kind WHEN 'train' THEN %s ELSE interval '1 day' END
            )
            FOR NO KEY UPDATE SKIP LOCKED
        )
        """,
        [KILLED, settings.operations.deadline],
    )
    connection.execute(
        """
        DELETE FROM gridjob_store.run_session WHERE run_id IN (
            SELECT run_id FROM gridjob_store.run_session s JOIN gridjob_store.run USING (run_id)
            WHERE status <> 'running' FOR UPDATE OF s SKIP LOCKED
        )
        """
    )


def last_run_failed(connection: Connection) -> bool:
    query = "SELECT status FROM gridjob_store.run WHERE kind = 'run' ORDER BY run_id DESC LIMIT 1"
    return value(connection, query) == "failed"


def out_of_attempts(connection: Connection, kind: Kind, settings: Settings) -> set[datetime]:
    """The slots or cut-offs that have failed or been killed too often in the last 24 hours."""
    return _too_often(connection, kind, "started_at > now() - interval '1 day'", settings)


def fatal_trainings(connection: Connection, settings: Settings) -> set[datetime]:
    """The cut-offs whose training has too often taken its process with it, however long ago."""
    was_fatal = "status <> 'failed' OR finished_at - started_at >= %(deadline)s"
    return _too_often(connection, "train", was_fatal, settings)


def _too_often(connection: Connection, kind: Kind, which: str, settings: Settings) -> set[datetime]:
    rows = connection.execute(
        f"""
        SELECT as_of FROM gridjob_store.run
        WHERE (kind, settings_hash) = (%(kind)s, %(hash)s) AND ({which}) AND {OUTSTANDING_FAILURE}
        GROUP BY as_of HAVING count(*) >= %(attempts_per_day)s
        """,
        {"kind": kind, "hash": settings.hash, **dict(settings.operations)},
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
        LEFT JOIN gridjob_store.model m ON m.run_id = r.run_id AND r.kind = 'train'
        WHERE r.run_id = %s::numeric
        """,
        [run_id],
    ).fetchone()


VIEWS = (
    View(
        "run_log",
        "One row per attempt to train, score or evaluate.",
        """
        SELECT run_id, kind, as_of, status, started_at, finished_at, error, settings_hash, version
        FROM gridjob_store.run
        """,
        {
            "run_id": "The attempt's id, as in the logs and the results.",
            "kind": "train, score, evaluate, or run: a run that could not go on, and its recovery.",
            "as_of": "The slot; for training, the cut-off.",
            "status": "running, succeeded, failed, skipped (the result was there already), "
            "interrupted (by a signal, a lost connection or a loader) or abandoned "
            "(its process was killed, or never reported back).",
            "started_at": "When the attempt began.",
            "finished_at": "When it ended or was found abandoned.",
            "error": "Why it failed.",
            "version": "The version of gridjob that made the attempt.",
        },
    ),
)
