"""The slots: which are published, under which settings, and which are due."""

from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from gridjob.settings import Settings
from gridjob.slots import expected_slots
from gridjob.store.database import Connection, value
from gridjob.store.definitions import TIMESTAMPTZ, metadata, required

SETTINGS = sa.Table(
    "settings",
    metadata,
    sa.Column("settings_hash", sa.Text, primary_key=True),
    required("document", JSONB),
)
CALENDAR = sa.Table(
    "calendar",
    metadata,
    sa.Column("timezone", sa.Text, primary_key=True),
    sa.Column("score_every", sa.Text, primary_key=True),
    required("wait_for_data", sa.Interval),
    required("live_since", TIMESTAMPTZ),
    sa.Column("slots", sa.ARRAY(TIMESTAMPTZ), nullable=False, server_default="{}"),
)
SLOT = sa.Table(
    "slot",
    metadata,
    sa.Column("slot_id", sa.Integer, sa.Identity(), primary_key=True),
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


def published_slots(connection: Connection, first: datetime, last: datetime) -> dict[datetime, str]:
    """The settings hash of each slot published in the range, both ends included."""
    rows = connection.execute(
        """
        SELECT as_of, settings_hash FROM gridjob_store.slot
        WHERE is_current AND as_of BETWEEN %s AND %s
        """,
        [first, last],
    )
    return dict(rows.fetchall())


def go_live(connection: Connection, as_of: datetime, settings: Settings) -> datetime:
    """The first slot that was due in a scheduled run on this calendar: `as_of`, the first time."""
    calendar = [settings.timezone, settings.schedule.score_every]
    # Going back to an earlier calendar starts afresh: the time between was not missed.
    connection.execute(
        "DELETE FROM gridjob_store.calendar WHERE (timezone, score_every) <> (%s, %s)", calendar
    )
    connection.execute(
        """
        INSERT INTO gridjob_store.calendar AS old VALUES (%s, %s, %s, %s)
        ON CONFLICT (timezone, score_every) DO UPDATE SET wait_for_data = excluded.wait_for_data
        WHERE old.wait_for_data <> excluded.wait_for_data
        """,
        [*calendar, settings.schedule.wait_for_data, as_of],
    )
    first = live_since(connection) or as_of
    # Worked out afresh, because a newer tzdata may move them.
    connection.execute(
        "UPDATE gridjob_store.calendar SET slots = %(slots)b WHERE slots <> %(slots)b",
        {"slots": list(expected_slots(first, as_of, settings))},
    )
    return first


def live_since(connection: Connection) -> datetime | None:
    """From when slots are the schedule's, on whichever calendar it last ran."""
    return value(connection, "SELECT max(live_since) FROM gridjob_store.calendar")


def last_change(connection: Connection) -> datetime | None:
    """When a slot was last published or evaluated."""
    return value(
        connection,
        """
        SELECT greatest((SELECT max(published_at) FROM gridjob_store.slot),
                        (SELECT max(evaluated_at) FROM gridjob_store.evaluation))
        """,
    )
