"""The log of attempts, and what the database knows of the processes that make them."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime, timedelta
from importlib.metadata import version
from typing import Any, Literal
from uuid import uuid4

import psycopg
import sqlalchemy as sa

from gridjob.settings import Settings
from gridjob.store.database import Connection, Database, value
from gridjob.store.definitions import TIMESTAMPTZ, View, key, required, table
from gridjob.store.ledger import SETTINGS, SLOT
from gridjob.store.models import MODEL

RUN = table(
    "run",
    key("run_id", sa.BigInteger, sa.Identity()),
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
RUN_SESSION = table(
    "run_session",
    key("run_id", sa.ForeignKey("run.run_id", ondelete="CASCADE")),
    required("backend_pid", sa.Integer),
)
BACKFILL_TOKEN = table("backfill_token", key("token", sa.Text))

Kind = Literal["train", "score", "evaluate", "run"]
Mishap = Literal["failed", "interrupted"]

KILLED = "Its process was killed, perhaps for lack of memory, or lost the database."
_VERSION = version("gridjob")
_DAY = timedelta(days=1)

# Conditions on a row named `run`, as text because the health view shares them.
# An evaluation or a whole run covers every slot.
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
    query = """
        WITH known AS (
            INSERT INTO gridjob_store.settings (settings_hash, document)
            VALUES (%(hash)s, %(document)s::jsonb) ON CONFLICT DO NOTHING
        )
        INSERT INTO gridjob_store.run (kind, as_of, settings_hash, status, started_at, version)
        VALUES (%(kind)s, %(as_of)s, %(hash)s, 'running', now(), %(version)s) RETURNING run_id
    """
    work = {"kind": kind, "as_of": as_of, "version": _VERSION}
    rules = {"hash": settings.hash, "document": settings.affecting_results()}
    return int(value(connection, query, work | rules))


def tie_to_session(connection: Connection, run_id: int, backend_pid: int | None) -> None:
    """From now on, the attempt counts as killed if that session ends before it does."""
    connection.execute(
        """
        INSERT INTO gridjob_store.run_session (run_id, backend_pid)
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
    run = RUN.update().filter_by(run_id=run_id).where(RUN.c.status.in_(["running", "abandoned"]))
    error = error.replace("\0", "")
    connection.core.execute(run.values(status=status, finished_at=sa.func.now(), error=error))


def close_dead_attempts(connection: Connection, settings: Settings) -> None:
    """Close open attempts whose session has ended, or that are too old to be alive.

    One that turns out to be alive puts its own row right when it ends.
    """
    has_no_session = RUN.c.run_id.not_in(sa.select(RUN_SESSION.c.run_id))
    # A training is a single step, so it cannot outlive the deadline.
    longest = sa.case((RUN.c.kind == "train", settings.operations.deadline), else_=_DAY)
    is_dead = sa.or_(
        sa.text(_SESSION_ENDED),
        has_no_session & sa.text(_DONE_SINCE),
        RUN.c.started_at < sa.func.now() - longest,
    )
    dead = sa.select(RUN.c.run_id).where(RUN.c.status == "running", is_dead)
    connection.core.execute(
        RUN.update()
        .where(RUN.c.run_id.in_(dead.with_for_update(key_share=True, skip_locked=True)))
        .values(status="abandoned", finished_at=sa.func.now(), error=KILLED)
    )
    ended = sa.select(RUN_SESSION.c.run_id).join(RUN).where(RUN.c.status != "running")
    ended = ended.with_for_update(of=RUN_SESSION, skip_locked=True)
    connection.core.execute(RUN_SESSION.delete().where(RUN_SESSION.c.run_id.in_(ended)))


def last_run_failed(connection: Connection) -> bool:
    query = sa.select(RUN.c.status).filter_by(kind="run").order_by(RUN.c.run_id.desc()).limit(1)
    return connection.core.scalar(query) == "failed"


def out_of_attempts(connection: Connection, kind: Kind, settings: Settings) -> set[datetime]:
    """The slots or cut-offs that have failed or been killed too often in the last 24 hours."""
    return _too_often(connection, kind, RUN.c.started_at > sa.func.now() - _DAY, settings)


def fatal_trainings(connection: Connection, settings: Settings) -> set[datetime]:
    """The cut-offs whose training has too often taken its process with it, however long ago."""
    overran = RUN.c.finished_at - RUN.c.started_at >= settings.operations.deadline
    return _too_often(connection, "train", (RUN.c.status != "failed") | overran, settings)


def _too_often(
    connection: Connection, kind: Kind, which: sa.ColumnElement[bool], settings: Settings
) -> set[datetime]:
    failures = sa.select(RUN.c.as_of).filter_by(kind=kind, settings_hash=settings.hash)
    failures = failures.where(which, sa.text(OUTSTANDING_FAILURE)).group_by(RUN.c.as_of)
    too_many = sa.func.count() >= settings.operations.attempts_per_day
    return set(connection.core.scalars(failures.having(too_many)))


def find_run(connection: Connection, run_id: int) -> Any:
    """The attempt, with its settings and whatever it stored. None if there is no such run."""
    stored = (
        sa.func.coalesce(SLOT.c[n], MODEL.c[n]).label(n) for n in ("digest", "model_id", "inputs")
    )
    query = (
        sa.select(RUN, SETTINGS.c.document.label("settings"), *SLOT.c["slot_id", "model_choice"])
        .add_columns(*stored)
        .join_from(RUN, SETTINGS)
        .outerjoin(SLOT, SLOT.c.run_id == RUN.c.run_id)
        .outerjoin(MODEL, (MODEL.c.run_id == RUN.c.run_id) & (RUN.c.kind == "train"))
        .where(RUN.c.run_id == sa.cast(run_id, sa.Numeric))  # a typed id may be of any size
    )
    return connection.core.execute(query).first()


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
