"""Each feed's health, kept up to date between slots for the health view."""

from collections.abc import Collection, Mapping
from datetime import datetime

import sqlalchemy as sa

from gridjob.inputs import ALARM, FAULT, FEEDS, InputTable
from gridjob.settings import Settings
from gridjob.states.coverage import Coverage
from gridjob.states.records import Records
from gridjob.store.database import Connection, lock
from gridjob.store.definitions import TIMESTAMPTZ, key, required, table
from gridjob.store.inputs.records import read_records

SLOT_FEED = table(
    "slot_feed",
    key("slot_id", sa.ForeignKey("slot.slot_id", ondelete="CASCADE")),
    key("feed", sa.Text),
    required("last_row_at", TIMESTAMPTZ),
    required("is_silent", sa.Boolean),
    sa.Column("silent_after", sa.Interval),  # only in slots of 0.1.0
    sa.Column("problem", sa.Text),  # of the grid or any area; is_silent speaks of the grid alone
)
FEED = table(
    "feed",
    key("feed", sa.Text),
    required("last_row_at", TIMESTAMPTZ),
    required("is_silent", sa.Boolean),
    required("is_retired", sa.Boolean),
    sa.Column("problem", sa.Text),
)


def read_for_health(
    connection: Connection, now: datetime, settings: Settings, feeds: Collection[InputTable] = FEEDS
) -> Records:
    """Only what it takes to judge these feeds at `now`."""
    return read_records(connection, now, settings, (FAULT, ALARM), activity_of=feeds)


def note_health(connection: Connection, found: Mapping[str, Coverage], settings: Settings) -> None:
    """Writes only what has changed."""
    lock(connection, "feeds")
    noted = set(connection.core.execute(FEED.select()))
    # A table that was emptied must not pass for one that was never used.
    feeds: dict[str, tuple[datetime, bool, str | None]]
    feeds = {row.feed: (row.last_row_at, True, "No row counts.") for row in noted}
    for feed, known in found.items():
        if known.last_row_at:
            feeds[feed] = known.last_row_at, not known.is_live, known.problem(settings.zone)
    rows = {
        (feed, last, is_silent, feed in settings.operations.retired_feeds, problem)
        for feed, (last, is_silent, problem) in feeds.items()
    }
    if rows != noted:
        connection.core.execute(FEED.delete())
        connection.core.execute(FEED.insert().values(list(rows)))
