"""How fresh each feed is, kept up to date between slots for the health view."""

from datetime import datetime

from gridjob.settings import Settings
from gridjob.store import extent
from gridjob.store.database import Connection, lock
from gridjob.store.views.forecasts import NEWEST_SLOT


def note_last_rows(connection: Connection, now: datetime, settings: Settings) -> None:
    """Writes only what has changed. How long a feed may be quiet comes from the newest slot."""
    last_rows = extent.last_rows(connection, settings, now)
    patience = dict(
        connection.execute(
            f"SELECT feed, silent_after FROM gridjob_store.slot_feed WHERE slot_id = {NEWEST_SLOT}"
        ).fetchall()
    )
    lock(connection, "feeds")
    noted = set(connection.execute("TABLE gridjob_store.feed"))
    # A table that was emptied must not pass for one that was never used.
    feeds = {row.feed: (row.last_row_at, True) for row in noted if not last_rows[row.feed]}
    for feed, last in last_rows.items():
        if last and feed in patience:
            feeds[feed] = last, now - last > patience[feed]
    rows = {
        (feed, *seen, feed in settings.operations.retired_feeds) for feed, seen in feeds.items()
    }
    if rows != noted:
        connection.execute("DELETE FROM gridjob_store.feed")
        insert = "INSERT INTO gridjob_store.feed VALUES (%s, %s, %s, %s)"
        connection.cursor().executemany(insert, rows)
