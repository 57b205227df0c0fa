"""What an import of an outage log asks of the stored outages, and moves between their tables."""

from collections.abc import Mapping, Sequence

import polars as pl
from psycopg import sql

from gridjob.inputs import MOMENTARY_SECONDS, OUTAGE_KINDS, OUTAGE_TABLES
from gridjob.store.database import Connection
from gridjob.store.frames import TIME, read_frame, write_frame
from gridjob.store.loading.columns import in_grid
from gridjob.store.loading.merging import Batches
from gridjob.store.loading.versions import keep_versions


def causes(connection: Connection) -> pl.DataFrame:
    """Each cause as it is spelled, its faults, and how many of those have no recorded_at."""
    query = "SELECT cause, count(*), count(*) - count(recorded_at) FROM grid.fault GROUP BY 1"
    schema = {"cause": pl.String, "n_rows": pl.Int64, "n_undated": pl.Int64}
    return read_frame(connection, query, schema)


def barely_sustained(connection: Connection) -> pl.DataFrame:
    """The stored faults that outlasted a momentary outage by under a minute."""
    query = f"""
        SELECT feeder_id, occurred_at FROM grid.fault
        WHERE restored_at > occurred_at + '{MOMENTARY_SECONDS}s'
          AND restored_at < occurred_at + '{MOMENTARY_SECONDS + 60}s'
    """
    return read_frame(connection, query, {"owner": pl.String, "at": TIME})


def remove_reclassified(
    connection: Connection, rows: Mapping[str, Sequence[Batches]]
) -> dict[str, int]:
    """Take an outage from its old table when a split log now puts it in another."""
    connection.execute(
        "CREATE TEMP TABLE outage (feeder_id text, at timestamptz, class text) ON COMMIT DROP"
    )
    tables = [table for table in OUTAGE_TABLES if table.name in rows]
    for table in tables:
        for batch in (batch for batches in rows[table.name] for batch in batches):
            if table.name in OUTAGE_KINDS:
                batch = batch.filter(
                    batch.get_column("kind", default=pl.Series([""])) == OUTAGE_KINDS[table.name]
                )
            outages = batch.select("feeder_id", at=table.clock, **{"class": pl.lit(table.name)})
            write_frame(connection, sql.Identifier("pg_temp", "outage"), outages)
    connection.execute("ANALYZE pg_temp.outage")
    moved = {}
    for table in tables:
        elsewhere = sql.SQL(
            """
            (stored.feeder_id, stored.{}) IN (
                SELECT feeder_id, at FROM pg_temp.outage GROUP BY 1, 2 HAVING every(class <> {})
            )"""
        ).format(sql.Identifier(str(table.clock)), table.name)
        if table.name in OUTAGE_KINDS:
            elsewhere += sql.SQL(" AND stored.kind = {}").format(OUTAGE_KINDS[table.name])
        moved[table.name] = keep_versions(connection, table, elsewhere)
        connection.execute(
            sql.SQL("DELETE FROM {} AS stored WHERE {}").format(in_grid(table), elsewhere)
        )
    return moved
