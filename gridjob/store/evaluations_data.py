"""The forecasts that an evaluation reads, the tallies it keeps and the rows it writes."""

from collections.abc import Collection, Sequence

import polars as pl
from psycopg import sql

from gridjob.settings import Settings
from gridjob.store.database import Connection, Database
from gridjob.store.frames import TIME, read_frame, with_array_literals, write_frame


def current_slots(connection: Connection, settings: Settings) -> pl.DataFrame:
    """Oldest first, with the columns that each slot's model suspects of leaking the outcome."""
    slots = read_frame(
        connection,
        """
        SELECT slot_id, as_of, is_live::int, s.digest,
               jsonb_path_query_array(card, '$.horizons.*.suspected_leaks[*]')
        FROM gridjob_store.slot s JOIN gridjob_store.model USING (model_id)
        WHERE is_current AND s.settings_hash = %s ORDER BY as_of
        """,
        {
            "slot_id": pl.Int64,
            "as_of": TIME,
            "is_live": pl.Int8,
            "digest": pl.String,
            "suspects": pl.String,
        },
        [settings.hash],
    )
    return slots.with_columns(
        pl.col("is_live").cast(pl.Boolean), pl.col("suspects").str.json_decode(pl.List(pl.String))
    )


def write_report(connection: Connection, evaluation_id: int, rows: pl.DataFrame) -> None:
    flat = with_array_literals(rows).with_columns(evaluation_id=evaluation_id)
    write_frame(connection, sql.Identifier("gridjob_store", "evaluation_row"), flat)


class StoredShelf:
    """A slot id's forecasts and a key's tally never change, so these reads share no snapshot."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._hash = database, settings.hash
        with database.snapshot() as connection:
            query = "SELECT key FROM gridjob_store.tally WHERE settings_hash = %s"
            self._keys = {row.key for row in connection.execute(query, [self._hash])}

    def __contains__(self, key: str) -> bool:
        return key in self._keys

    def forecasts(
        self, slot_ids: Sequence[int], horizon_days: int, columns: Sequence[str]
    ) -> pl.DataFrame:
        schema = {"slot_id": pl.Int64, "feeder_id": pl.String, **dict.fromkeys(columns, pl.Float32)}
        query = sql.SQL(
            "SELECT {} FROM gridjob_store.forecast WHERE slot_id = ANY(%s) AND horizon_days = %s"
        ).format(sql.SQL(", ").join(map(sql.Identifier, schema)))
        with self._database.snapshot() as connection:
            return read_frame(connection, query, schema, [list(slot_ids), horizon_days])

    def load(self, keys: Collection[str]) -> dict[str, bytes]:
        """Those of the keys that no other runner has discarded meanwhile."""
        query = """
            SELECT key, content FROM gridjob_store.tally WHERE settings_hash = %s AND key = ANY(%s)
        """
        with self._database.snapshot() as connection:
            return dict(connection.execute(query, [self._hash, list(keys)], binary=True).fetchall())

    def save(self, key: str, content: bytes) -> None:
        with self._database.transaction() as connection:
            connection.execute(
                "INSERT INTO gridjob_store.tally VALUES (%s, %s, %b) ON CONFLICT DO NOTHING",
                [self._hash, key, content],
            )
        self._keys.add(key)

    def keep_only(self, connection: Connection, keys: Collection[str]) -> None:
        connection.execute(
            "DELETE FROM gridjob_store.tally WHERE settings_hash <> %s OR key <> ALL(%s)",
            [self._hash, list(keys)],
        )
