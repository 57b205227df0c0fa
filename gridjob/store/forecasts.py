"""Publishing a slot: all of it, in one transaction."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import polars as pl
from psycopg import sql
from psycopg.types.json import Jsonb

from gridjob.settings import Settings
from gridjob.slots import next_due_at
from gridjob.store.database import Connection, lock, value
from gridjob.store.frames import read_frame, with_array_literals, write_frame
from gridjob.store.model_list import Choice

# Time for the next run to finish before this slot is called stale.
STALE_GRACE = timedelta(hours=1)


@dataclass(frozen=True)
class SlotResult:
    as_of: datetime
    model_id: int
    model_choice: Choice
    inputs: Mapping[str, Any]  # digests of the rows that were read
    tables: Mapping[str, pl.DataFrame]  # rows by table in gridjob_store, without their slot_id

    def digest(self) -> str:
        """Equal for equal forecasts."""
        return hashlib.sha256(
            with_array_literals(self.tables["forecast"]).write_csv().encode()
        ).hexdigest()


def publish(
    connection: Connection,
    result: SlotResult,
    settings: Settings,
    run_id: int,
    *,
    is_live: bool,
    restate: bool,
) -> int | None:
    """Store the slot and return its revision, or None if it is there already."""
    lock(connection, f"slot {result.as_of.timestamp()}")
    digest = result.digest()
    current = connection.execute(
        """
        SELECT slot_id, revision, settings_hash, digest FROM gridjob_store.slot
        WHERE as_of = %s AND is_current
        """,
        [result.as_of],
    ).fetchone()
    if current:
        if current.settings_hash == settings.hash and (not restate or current.digest == digest):
            return None
        connection.execute(
            "UPDATE gridjob_store.slot SET is_current = false WHERE slot_id = %s", [current.slot_id]
        )
    revision = current.revision + 1 if current else 1
    slot_id = value(
        connection,
        """
        INSERT INTO gridjob_store.slot (as_of, revision, is_current, is_live, settings_hash,
                                        model_id, run_id, digest, published_at, stale_at,
                                        model_choice, inputs)
        VALUES (%s, %s, true, %s, %s, %s, %s, %s, now(), %s, %s, %s) RETURNING slot_id
        """,
        [
            *(result.as_of, revision, is_live, settings.hash, result.model_id, run_id, digest),
            next_due_at(result.as_of, settings) + STALE_GRACE,
            *(result.model_choice, Jsonb(result.inputs)),
        ],
    )
    for table, frame in result.tables.items():
        rows = with_array_literals(frame).with_columns(
            pl.repeat(slot_id, pl.len()).alias("slot_id")
        )
        write_frame(connection, sql.Identifier("gridjob_store", table), rows)
    return revision


def stored_forecasts(connection: Connection, slot_id: int) -> pl.DataFrame:
    schema = {"feeder_id": pl.String, "horizon_days": pl.Int32, "probability": pl.Float32}
    query = f"SELECT {', '.join(schema)} FROM gridjob_store.forecast WHERE slot_id = %s"
    return read_frame(connection, query, schema, [slot_id])
