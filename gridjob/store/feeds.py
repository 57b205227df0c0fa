"""Each feed's health, kept up to date between slots for the health view."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from gridjob.inputs import ALARM, ALL_FEEDS, FAULT, FEED_NAMED, InputTable
from gridjob.settings import Settings
from gridjob.states.coverage import Coverage
from gridjob.states.records import Records
from gridjob.store.database import Connection, lock
from gridjob.store.definitions import TIMESTAMPTZ, key, required, table
from gridjob.store.inputs.records import read_records
from gridjob.store.inputs.sources import any_rows, open_inputs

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
    sa.Column("checked_at", TIMESTAMPTZ),
)
# A check reads every feed's history, and no failure shows within hours.
_CHECK_HOLDS_FOR = timedelta(hours=1)


def is_check_due(connection: Connection, now: datetime, settings: Settings) -> bool:
    """A failed feed is checked at every run, so that its repair shows at once."""
    noted, retired = connection.core.execute(FEED.select()).all(), settings.operations.retired_feeds

    def still_holds(row: sa.Row[Any]) -> bool:
        is_fresh = row.checked_at and timedelta() <= now - row.checked_at < _CHECK_HOLDS_FOR
        if not is_fresh or row.is_retired != (row.feed in retired):
            return False
        latest = inputs.rows(FEED_NAMED[row.feed]).since(row.last_row_at)
        return row.is_retired or (not row.problem and any_rows(latest))

    with open_inputs(connection, settings) as inputs:
        return not (noted and all(map(still_holds, noted)))


def read_for_health(
    connection: Connection,
    now: datetime,
    settings: Settings,
    feeds: Collection[InputTable] = ALL_FEEDS,
) -> Records:
    """Only what it takes to judge these feeds at `now`."""
    return read_records(connection, now, settings, (FAULT, ALARM), activity_of=feeds)


def note_health(
    connection: Connection, found: Mapping[str, Coverage], now: datetime, settings: Settings
) -> None:
    lock(connection, "feeds")
    noted = connection.core.execute(FEED.delete().returning(FEED.c.feed, FEED.c.last_row_at))
    # A table that was emptied must not pass for one that was never used.
    feeds: dict[str, tuple[datetime, bool, str | None]]
    feeds = {row.feed: (row.last_row_at, True, "No row counts.") for row in noted}
    for feed, known in found.items():
        if known.last_row_at:
            feeds[feed] = known.last_row_at, not known.is_live, known.problem(settings.zone)
    rows = [
        (feed, last, is_silent, feed in settings.operations.retired_feeds, problem, now)
        for feed, (last, is_silent, problem) in feeds.items()
    ]
    if rows:
        connection.core.execute(FEED.insert().values(rows))
