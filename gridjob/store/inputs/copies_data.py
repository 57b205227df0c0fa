"""The rows of the copies, and writing only those that changed."""

from datetime import datetime

import polars as pl
from psycopg import sql

from gridjob.inputs import FAULT, FEEDER, MAINTENANCE
from gridjob.states.faults import merged_faults
from gridjob.states.records import Records
from gridjob.store.database import Connection
from gridjob.store.frames import read_frame, write_frame
from gridjob.store.inputs.records import read_feeders, read_rows
from gridjob.store.inputs.sources import InputReader

_LISTED = (
    *("feeder_id", "name", "substation", "district", "latitude", "longitude"),
    *("length_km", "customers", "in_service_from", "in_service_to"),
)


def write_copies(connection: Connection, inputs: InputReader, now: datetime) -> None:
    tables = read_feeders(inputs, now) | {FAULT.name: read_rows(inputs.rows(FAULT, now))}
    work = read_rows(inputs.rows(MAINTENANCE, now).only(["feeder_id", "performed_at", "kind"]))
    latest = work.group_by("feeder_id").agg(last_maintenance_at=pl.max("performed_at"))
    feeders = tables[FEEDER.name].select(_LISTED).join(latest, on="feeder_id", how="left")
    # Some registers count longitudes from 0 to 360. Maps want -180 to 180.
    east = pl.col("longitude")
    is_west = east.is_between(180, 360, closed="right")
    feeders = feeders.with_columns(pl.when(is_west).then(east - 360).otherwise(east))
    faults = merged_faults(Records(now, tables, {}), inputs.settings)
    faults = faults.drop("customers_interrupted", "customer_minutes")
    _replace(connection, "feeder", feeders)
    _replace(connection, "counted_fault", faults)
    _replace(connection, "maintenance", work.unique())


def _replace(connection: Connection, name: str, rows: pl.DataFrame) -> None:
    """Unchanged rows stay, so a daily refresh leaves little to vacuum and blocks no reader."""
    table, names = sql.Identifier("gridjob_store", name), rows.columns
    query = sql.SQL("SELECT ctid, {} FROM {}").format(
        sql.SQL(", ").join(map(sql.Identifier, names)), table
    )
    stored = read_frame(connection, query, {"place": pl.String, **rows.schema})
    stale = stored.join(rows, on=names, how="anti", nulls_equal=True)
    delete = sql.SQL("DELETE FROM {} WHERE ctid = ANY(%s::tid[])").format(table)
    connection.execute(delete, [stale["place"].to_list()])
    write_frame(connection, table, rows.join(stored, on=names, how="anti", nulls_equal=True))
