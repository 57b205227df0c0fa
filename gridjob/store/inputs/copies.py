"""Copies of the few inputs that result views join, since the inputs may live anywhere."""

from datetime import datetime

from gridjob.inputs import ASSET_CHANGE, FAULT, FEEDER, MAINTENANCE
from gridjob.settings import Settings
from gridjob.store.database import Connection, lock, value
from gridjob.store.inputs.sources import open_inputs

_COPIED = (FEEDER, ASSET_CHANGE, FAULT, MAINTENANCE)


def refresh_copies(connection: Connection, settings: Settings, now: datetime) -> bool:
    """Bring the copies up to `now`, in the caller's transaction. False if they already were."""
    with open_inputs(connection, settings) as inputs:
        # The tables' locks come first, as in an import that adds columns, or the two deadlock.
        copied = [inputs.rows(table, now) for table in _COPIED]
        lock(connection, "copies")
        parts = [rows.digest() for rows in copied]
        digest = " ".join([settings.hash, *parts])
        if value(connection, "SELECT digest FROM gridjob_store.copied_inputs") == digest:
            return False
        # Polars takes longer to import than an idle run may last.
        from gridjob.store.inputs.copies_data import write_copies

        write_copies(connection, inputs, now)
    connection.execute("DELETE FROM gridjob_store.copied_inputs")
    connection.execute("INSERT INTO gridjob_store.copied_inputs VALUES (%s)", [digest])
    return True
