"""Feeders that no list names, inferred from their own rows."""

from collections.abc import Sequence

import polars as pl
from psycopg import sql

from gridjob.inputs import InputTable
from gridjob.store.database import Connection, value
from gridjob.store.frames import read_frame


def stored_ids(connection: Connection) -> pl.Series:
    query = "SELECT feeder_id FROM grid.feeder"
    return read_frame(connection, query, {"feeder_id": pl.String}).to_series()


def any_listed(connection: Connection) -> bool:
    return value(
        connection,
        """
        SELECT EXISTS (SELECT feeder_id FROM grid.feeder
                       EXCEPT SELECT feeder_id FROM gridjob_store.inferred_feeder)
        """,
    )


def mark_listed(connection: Connection, feeders: pl.DataFrame) -> None:
    """A list replaces what was inferred, so its feeders lose their inferred start."""
    connection.execute(
        """
        WITH listed AS (
            DELETE FROM gridjob_store.inferred_feeder WHERE feeder_id = ANY(%s) RETURNING *
        )
        UPDATE grid.feeder SET in_service_from = NULL FROM listed
        WHERE (feeder.feeder_id, feeder.in_service_from) = (listed.feeder_id, listed.known_from)
        """,
        [feeders["feeder_id"].to_list()],
    )


def infer(connection: Connection, feeds: Sequence[InputTable]) -> int:
    """Add the feeders that only these feeds name, and return how many.

    Each is in service from just after its first row was known. Listed any earlier, it would tell
    a backtest which feeders are going to fault.
    """
    if not feeds:
        return 0
    rows = sql.SQL(" UNION ALL ").join(
        sql.SQL("SELECT feeder_id, greatest({} + '1s', recorded_at) AS at FROM {}").format(
            sql.Identifier(str(feed.clock)), sql.Identifier("grid", feed.name)
        )
        for feed in feeds
    )
    statement = sql.SQL(
        """
        WITH seen AS (SELECT feeder_id, min(at) AS known_from FROM ({}) AS feeds GROUP BY 1),
        added AS (
            INSERT INTO grid.feeder (feeder_id, in_service_from) TABLE seen
            ON CONFLICT DO NOTHING RETURNING feeder_id, in_service_from
        ),
        earlier AS (
            UPDATE grid.feeder SET in_service_from = seen.known_from
            FROM seen JOIN gridjob_store.inferred_feeder AS inferred USING (feeder_id)
            WHERE feeder.feeder_id = seen.feeder_id AND seen.known_from < inferred.known_from
              AND feeder.in_service_from = inferred.known_from
            RETURNING feeder.feeder_id, feeder.in_service_from
        ),
        noted AS (
            INSERT INTO gridjob_store.inferred_feeder TABLE added UNION ALL TABLE earlier
            ON CONFLICT (feeder_id) DO UPDATE SET known_from = excluded.known_from
        )
        SELECT count(*) FROM added
        """
    ).format(rows)
    return value(connection, statement)
