"""The feeders and faults as evaluation last read them, for when a register deletes a feeder."""

from dataclasses import replace
from typing import Any

import polars as pl
import sqlalchemy as sa
from psycopg import sql
from sqlalchemy.dialects.postgresql import JSONB

from gridjob.inputs import FAULT, FEEDER
from gridjob.states.records import Records
from gridjob.store.database import Connection
from gridjob.store.definitions import TIMESTAMPTZ, metadata, required
from gridjob.store.frames import TIME, read_frame, write_frame

JUDGED_FEEDER = sa.Table(
    "judged_feeder",
    metadata,
    sa.Column("feeder_id", sa.Text, primary_key=True),
    required("listed_until", TIMESTAMPTZ),
    required("digest", sa.BigInteger),
    sa.Column("in_service_from", TIMESTAMPTZ),
    sa.Column("in_service_to", TIMESTAMPTZ),
    required("texts", JSONB),
)
JUDGED_FAULT = sa.Table(
    "judged_fault",
    metadata,
    required("feeder_id", sa.ForeignKey("judged_feeder.feeder_id", ondelete="CASCADE")),
    required("occurred_at", TIMESTAMPTZ),
    sa.Column("recorded_at", TIMESTAMPTZ),
    sa.Column("restored_at", TIMESTAMPTZ),
    sa.Column("cause", sa.Text),
    sa.Column("customers_out", sa.Double),
    sa.Index("judged_fault_by_feeder", "feeder_id"),
)

_FEEDER: dict[str, Any] = {"feeder_id": pl.String, "in_service_from": TIME, "in_service_to": TIME}
_FAULT: dict[str, Any] = {
    "feeder_id": pl.String,
    **dict.fromkeys(("occurred_at", "recorded_at", "restored_at"), TIME),
    "cause": pl.String,
    "customers_out": pl.Float64,
}
# A deleted feeder whose slots were all restated without it was a mistake, such as a misspelt id.
_SLOTS_IN_SERVICE = """
    SELECT FROM gridjob_store.slot s WHERE is_current AND as_of >= coalesce(in_service_from, as_of)
    AND as_of < least(in_service_to, listed_until)
"""
_FORGET_RESTATED = f"""
    DELETE FROM gridjob_store.judged_feeder j
    WHERE feeder_id <> ALL(%s) AND EXISTS ({_SLOTS_IN_SERVICE}) AND NOT EXISTS (
        {_SLOTS_IN_SERVICE} AND (
            SELECT true FROM gridjob_store.forecast f
            WHERE f.slot_id = s.slot_id AND f.feeder_id = j.feeder_id LIMIT 1
        )
    )
"""


def remember_listed(connection: Connection, records: Records) -> None:
    """Only the feeders whose row or faults have changed are written again."""
    faults = records.tables[FAULT.name].select(*_FAULT)
    hashed = faults.select("feeder_id", faults=faults.hash_rows()).group_by("feeder_id").sum()
    feeders = (
        records.tables[FEEDER.name]
        .select(*_FEEDER, texts=pl.struct(pl.col(pl.String)).struct.json_encode())
        .join(hashed, on="feeder_id", how="left")
    )
    feeders = feeders.drop("faults").with_columns(
        digest=feeders.hash_rows().reinterpret(signed=True)
    )
    query = "SELECT feeder_id, digest FROM gridjob_store.judged_feeder"
    stored = read_frame(connection, query, {"feeder_id": pl.String, "digest": pl.Int64})
    changed = feeders.join(stored, on=["feeder_id", "digest"], how="anti")
    connection.execute(
        "DELETE FROM gridjob_store.judged_feeder WHERE feeder_id = ANY(%s)",
        [changed["feeder_id"].to_list()],
    )
    connection.execute(
        "UPDATE gridjob_store.judged_feeder SET listed_until = %s WHERE feeder_id = ANY(%s)",
        [records.as_of, feeders["feeder_id"].to_list()],
    )
    connection.execute(_FORGET_RESTATED, [feeders["feeder_id"].to_list()])
    for table, rows in (
        ("judged_feeder", changed.with_columns(listed_until=records.as_of)),
        ("judged_fault", faults.join(changed, on="feeder_id", how="semi")),
    ):
        write_frame(connection, sql.Identifier("gridjob_store", table), rows)


def with_deleted(connection: Connection, records: Records) -> tuple[Records, pl.DataFrame]:
    """The records with deleted feeders put back as retired, and each one's listed_until."""
    feeders, faults = records.tables[FEEDER.name], records.tables[FAULT.name]
    deleted = read_frame(
        connection,
        """
        SELECT feeder_id, in_service_from, least(in_service_to, listed_until), listed_until,
               texts::text
        FROM gridjob_store.judged_feeder WHERE feeder_id <> ALL(%s)
        """,
        _FEEDER | {"listed_until": TIME, "texts": pl.String},
        [feeders["feeder_id"].to_list()],
    )
    their_faults = read_frame(
        connection,
        f"SELECT {', '.join(_FAULT)} FROM gridjob_store.judged_fault WHERE feeder_id = ANY(%s)",
        _FAULT,
        [deleted["feeder_id"].to_list()],
    )
    texts = pl.Struct(feeders.select(pl.col(pl.String)).drop("feeder_id").schema)
    their_rows = deleted.select(*_FEEDER, pl.col("texts").str.json_decode(texts).struct.unnest())
    others = faults.join(deleted, on="feeder_id", how="anti")
    tables = {
        **records.tables,
        FEEDER.name: pl.concat([feeders, their_rows], how="diagonal"),
        FAULT.name: pl.concat([others, their_faults], how="diagonal"),
    }
    return replace(records, tables=tables), deleted.select("feeder_id", "listed_until")
