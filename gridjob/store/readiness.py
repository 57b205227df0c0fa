"""The operator's own query for whether a slot's inputs are in."""

import re
from datetime import datetime

import psycopg
from psycopg import sql

from gridjob.errors import InputError
from gridjob.settings import Settings
from gridjob.store.database import Connection, value
from gridjob.zones import offset_at

_PLACEHOLDER = re.compile(r"(?<!:):as_of\b")


def is_ready(connection: Connection, as_of: datetime, settings: Settings) -> bool:
    """Call it in a snapshot, where the query cannot write. No row, or null, is not ready."""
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
