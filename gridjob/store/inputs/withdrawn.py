"""Faults that a later export withdrew. A slot before the withdrawal still saw them."""

from datetime import datetime

from psycopg import sql

from gridjob.inputs import FAULT
from gridjob.settings import Settings
from gridjob.store.database import Connection, value
from gridjob.store.inputs.sources import Overlay, Rows

# With neither time, nothing shows that any slot could have seen the row.
_WITHDRAWN = """
    FROM gridjob_store.replaced_row AS old
    WHERE input_table = 'fault' AND is_withdrawn AND replaced_at > {as_of}
      AND coalesce((old_row ->> 'recorded_at')::timestamptz, loaded_at) IS NOT NULL
"""
_WITH_WITHDRAWN = f"""(
    TABLE grid.fault UNION ALL
    SELECT (jsonb_populate_record(NULL::grid.fault, seen)).* FROM (
        SELECT DISTINCT ON (owner_id, event_at) old_row || jsonb_build_object(
            'recorded_at', coalesce((old_row ->> 'recorded_at')::timestamptz, loaded_at)
        ) AS seen
        {_WITHDRAWN} AND NOT EXISTS (
            SELECT FROM grid.fault WHERE (feeder_id, occurred_at) = (old.owner_id, old.event_at)
        )
        ORDER BY owner_id, event_at, replaced_at
    ) AS withdrawn
)"""


def next_withdrawal(connection: Connection, as_of: datetime, settings: Settings) -> datetime | None:
    if settings.sources.fault:
        return None
    query = sql.SQL(f"SELECT min(replaced_at) {_WITHDRAWN}").format(as_of=as_of)
    moment: datetime | None = value(connection, query)
    return moment


def with_withdrawn(as_of: datetime) -> Overlay:
    """Adds the faults withdrawn after `as_of`, each known from its recorded_at or its import."""

    def overlay(rows: Rows) -> Rows:
        if rows.table is not FAULT:
            return rows
        relation = sql.SQL(_WITH_WITHDRAWN).format(as_of=as_of)
        return Rows(rows.connection, FAULT, rows.fields, relation, rows.conditions)

    return overlay
