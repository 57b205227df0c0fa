"""The forecasts that an evaluation reads, the sums it keeps and the rows it writes."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
from psycopg import sql

from gridjob.evaluation.sums import FORECAST_COLUMNS, Sums
from gridjob.settings import Forecast, Settings
from gridjob.store.database import Connection, Database
from gridjob.store.evaluations import RECORD
from gridjob.store.frames import TIME, read_frame, with_array_literals, write_frame

_SLOT: dict[str, Any] = {
    "slot_id": pl.Int64,
    "as_of": TIME,
    "is_live": pl.Boolean,
    "digest": pl.String,
    "settings_hash": pl.String,
    "horizons": pl.List(pl.Int64),
    "suspects": pl.List(pl.String),
}


def record_slots(connection: Connection, settings: Settings) -> pl.DataFrame:
    """Oldest first, with the columns that each slot's model suspects of leaking the outcome."""
    rows = connection.execute(
        f"""
        WITH model AS MATERIALIZED (
            SELECT model_id, jsonb_path_query_array(card, '$.horizons.*.suspected_leaks[*]') leaks
            FROM gridjob_store.model
        )
        SELECT slot_id, as_of, is_live, digest, settings_hash,
               coalesce(document #> '{{forecast,horizons_days}}', to_jsonb(%(default)s::int[])),
               leaks
        FROM {RECORD} JOIN model USING (model_id) ORDER BY as_of
        """,
        {"settings": settings.affecting_results(), "default": list(Forecast().horizons_days)},
    )
    return pl.DataFrame(list(map(tuple, rows)), _SLOT, orient="row")


def read_forecasts(
    database: Database, slot_ids: Sequence[int], horizons: Sequence[int]
) -> pl.DataFrame:
    """A slot id's forecasts never change, so this needs no snapshot in common with other reads."""
    keys = {"slot_id": pl.Int64, "horizon_days": pl.Int32, "feeder_id": pl.String}
    schema = {**keys, **dict.fromkeys(FORECAST_COLUMNS, pl.Float32)}
    query = f"""
        SELECT {", ".join(schema)} FROM gridjob_store.forecast WHERE slot_id = ANY(%(slots)s::int[])
        AND (slot_id, horizon_days) IN (SELECT * FROM unnest(%(slots)s::int[], %(days)s::int[]))
    """
    with database.snapshot() as connection:
        return read_frame(connection, query, schema, {"slots": slot_ids, "days": horizons})


def write_report(connection: Connection, evaluation_id: int, rows: pl.DataFrame) -> None:
    flat = with_array_literals(rows).with_columns(evaluation_id=evaluation_id)
    write_frame(connection, sql.Identifier("gridjob_store", "evaluation_row"), flat)


def read_sums(connection: Connection) -> dict[int, Sums]:
    rows = connection.execute("SELECT digest, content FROM gridjob_store.period_sums", binary=True)
    return {row.digest: Sums.from_bytes(row.content) for row in rows}


def keep_sums(connection: Connection, sums: Mapping[int, Sums]) -> None:
    """These, in place of all others."""
    query = "DELETE FROM gridjob_store.period_sums WHERE digest <> ALL(%s::bigint[])"
    connection.execute(query, [list(sums)])
    stored = {
        row.digest for row in connection.execute("SELECT digest FROM gridjob_store.period_sums")
    }
    connection.cursor().executemany(
        "INSERT INTO gridjob_store.period_sums VALUES (%s, %b)",
        ((key, sums[key].to_bytes()) for key in sums.keys() - stored),
    )
