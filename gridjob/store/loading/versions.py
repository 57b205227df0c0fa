"""Keeping each row that an import replaces or takes out, with the time at which it was loaded."""

from psycopg import sql

from gridjob.inputs import InputTable
from gridjob.store.database import Connection
from gridjob.store.loading.columns import in_grid

# A row's xmin names the transaction that wrote it, so load times cost no column in users' tables.
# A restored dump numbers its transactions afresh, and its load times are then unknown.
_KEEP_VERSIONS = """
    INSERT INTO gridjob_store.replaced_row
        (input_table, owner_id, event_at, old_row, loaded_at, is_withdrawn)
    SELECT {name}, stored.{owner}, {clock}, to_jsonb(stored.*), load.loaded_at, {is_withdrawn}
    FROM {table} AS stored
    LEFT JOIN gridjob_store.load ON load.transaction_id = stored.xmin::text::bigint
                                AND load.xmin = stored.xmin
    WHERE {condition}
"""


def note_load(connection: Connection) -> None:
    connection.execute(
        """
        INSERT INTO gridjob_store.load VALUES (pg_current_xact_id()::xid::text::bigint, now())
        ON CONFLICT (transaction_id) DO UPDATE SET loaded_at = excluded.loaded_at
        """
    )


def keep_versions(
    connection: Connection, table: InputTable, condition: sql.Composable, is_withdrawn: bool = False
) -> int:
    """Of the rows, called `stored`, that meet the condition. Returns how many."""
    statement = sql.SQL(_KEEP_VERSIONS).format(
        name=table.name,
        owner=sql.Identifier(table.owner),
        clock=sql.Identifier("stored", table.clock) if table.clock else sql.NULL,
        table=in_grid(table),
        condition=condition,
        is_withdrawn=is_withdrawn,
    )
    return connection.execute(statement).rowcount
