"""The slots: which are due, whether their inputs are in, and which are published."""

import re
from datetime import datetime
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg import sql
from sqlalchemy.dialects.postgresql import JSONB, insert

from gridjob.errors import InputError
from gridjob.settings import Settings
from gridjob.slots import expected_slots
from gridjob.store.database import Connection, value
from gridjob.store.definitions import TIMESTAMPTZ, key, required, table
from gridjob.zones import offset_at

SETTINGS = table(
    "settings",
    key("settings_hash", sa.Text),
    required("document", JSONB),
)
CALENDAR = table(
    "calendar",
    key("timezone", sa.Text),
    key("score_every", sa.Text),
    required("wait_for_data", sa.Interval),
    required("live_since", TIMESTAMPTZ),
    required("slots", sa.ARRAY(TIMESTAMPTZ), server_default="{}"),
)
SLOT = table(
    "slot",
    key("slot_id", sa.Integer, sa.Identity()),
    required("as_of", TIMESTAMPTZ),
    required("revision", sa.Integer),
    required("is_current", sa.Boolean),
    required("is_live", sa.Boolean),
    required("settings_hash", sa.ForeignKey("settings.settings_hash")),
    required("model_id", sa.ForeignKey("model.model_id")),
    required("run_id", sa.ForeignKey("run.run_id")),
    required("digest", sa.Text),
    required("published_at", TIMESTAMPTZ),
    required("stale_at", TIMESTAMPTZ),
    required("model_choice", sa.Text),
    required("inputs", JSONB),
    sa.UniqueConstraint("as_of", "revision"),
    sa.Index("slot_current", "as_of", unique=True, postgresql_where=sa.text("is_current")),
)
NEWEST_SLOT = (
    "(SELECT slot_id FROM gridjob_store.slot WHERE is_current ORDER BY as_of DESC LIMIT 1)"
)
_PLACEHOLDER = re.compile(r"(?<!:):as_of\b")


def published_slots(connection: Connection, first: datetime, last: datetime) -> dict[datetime, str]:
    """The settings hash of each slot published in the range, both ends included."""
    query = sa.select(SLOT.c.as_of, SLOT.c.settings_hash)
    rows = connection.core.execute(
        query.where(SLOT.c.is_current, SLOT.c.as_of.between(first, last))
    )
    return {row.as_of: row.settings_hash for row in rows}


def slot_before(connection: Connection, as_of: datetime) -> Any:
    """The as_of, model_id and settings_hash of the last slot published for an earlier time."""
    query = """
        SELECT as_of, model_id, settings_hash FROM gridjob_store.slot
        WHERE is_current AND as_of < %s ORDER BY as_of DESC LIMIT 1
    """
    return connection.execute(query, [as_of]).fetchone()


def go_live(connection: Connection, as_of: datetime, settings: Settings) -> datetime:
    """The first slot that was due in a scheduled run on this calendar: `as_of`, the first time."""
    calendar = {"timezone": settings.timezone, "score_every": settings.schedule.score_every}
    wait = settings.schedule.wait_for_data
    # Going back to an earlier calendar starts afresh: the time between was not missed.
    is_other = sa.tuple_(*CALENDAR.primary_key) != tuple(calendar.values())
    connection.core.execute(CALENDAR.delete().where(is_other))
    new = insert(CALENDAR).values(**calendar, wait_for_data=wait, live_since=as_of)
    connection.core.execute(
        new.on_conflict_do_update(
            CALENDAR.primary_key,
            set_={"wait_for_data": wait},
            where=CALENDAR.c.wait_for_data != wait,
        )
    )
    first = live_since(connection) or as_of
    # Worked out afresh, because a newer tzdata may move them.
    slots = list(expected_slots(first, as_of, settings))
    connection.core.execute(CALENDAR.update().where(CALENDAR.c.slots != slots).values(slots=slots))
    return first


def live_since(connection: Connection) -> datetime | None:
    """From when slots are the schedule's, on whichever calendar it last ran."""
    return connection.core.scalar(sa.select(sa.func.max(CALENDAR.c.live_since)))


def last_change(connection: Connection) -> datetime | None:
    """When a slot was last published or evaluated."""
    # Named here, because the evaluations import this module.
    evaluation = sa.table("evaluation", sa.column("evaluated_at"), schema=SLOT.schema)
    times = SLOT.c.published_at, evaluation.c.evaluated_at
    latest = (sa.select(sa.func.max(time)).scalar_subquery() for time in times)
    return connection.core.scalar(sa.select(sa.func.greatest(*latest)))


def is_ready(connection: Connection, as_of: datetime, settings: Settings) -> bool:
    """Runs the operator's query, so call it in a snapshot. No row, or null, is not ready."""
    if not settings.operations.ready_when:
        return True
    moment = f"('{as_of.isoformat()}'::timestamptz)"
    # The server's own rules for the zone may put the slot on another day.
    hours = offset_at(as_of.timestamp(), settings.timezone) / 3600
    try:
        with connection.transaction(force_rollback=True):
            connection.execute(sql.SQL("SET LOCAL TIME ZONE {}").format(hours))
            answer = value(connection, _PLACEHOLDER.sub(moment, settings.operations.ready_when))
    except (psycopg.ProgrammingError, psycopg.DataError, psycopg.InternalError) as error:
        raise InputError(f"operations.ready_when failed: {error}") from None
    if not isinstance(answer, bool | None):
        raise InputError(f"operations.ready_when must give true or false, and gave {answer!r}.")
    return bool(answer)
