"""Which slots are published."""

from datetime import datetime

from gridjob.settings import Settings
from gridjob.slots import expected_slots
from gridjob.store.database import Connection, value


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
