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
    rows = {
        (feed, last, now - last > patience[feed], feed in settings.operations.retired_feeds)
        for feed, last in last_rows.items()
        if last and feed in patience
    }
    lock(connection, "feeds")
    if rows != set(connection.execute("TABLE gridjob_store.feed")):
        connection.execute("DELETE FROM gridjob_store.feed")
        insert = "INSERT INTO gridjob_store.feed VALUES (%s, %s, %s, %s)"
        connection.cursor().executemany(insert, rows)
