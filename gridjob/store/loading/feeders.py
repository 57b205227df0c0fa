"""What an import does to the list of feeders: inferring those that it lacks, and dating changes."""

from collections.abc import Sequence
from datetime import UTC

import polars as pl
import sqlalchemy as sa
from psycopg import sql

from gridjob.inputs import UNDATED, InputTable
from gridjob.settings import Settings
from gridjob.store.database import Connection, value
from gridjob.store.definitions import metadata
from gridjob.store.frames import TIME, read_frame
from gridjob.store.inputs.sources import first_known, open_inputs
from gridjob.store.inputs.tables import INFERRED_FEEDER, LOAD

_DISTRICTS = {"owner": pl.String, "district": pl.String}


def any_listed(connection: Connection) -> bool:
    every = sa.select(metadata.tables["grid.feeder"].c.feeder_id)
    listed = every.except_(sa.select(INFERRED_FEEDER.c.feeder_id))
    return connection.core.execute(sa.select(listed.exists())).scalar_one()


def mark_listed(connection: Connection, ids: Sequence[str]) -> None:
    """A list replaces what was inferred, so its feeders lose their inferred start."""
    connection.execute(
        """
        WITH listed AS (
            DELETE FROM gridjob_store.inferred_feeder WHERE feeder_id = ANY(%s) RETURNING *
        )
        UPDATE grid.feeder SET in_service_from = NULL FROM listed
        WHERE (feeder.feeder_id, feeder.in_service_from) = (listed.feeder_id, listed.known_from)
        """,
        [list(ids)],
    )


def returns(connection: Connection, ids: Sequence[str]) -> pl.DataFrame:
    """Rows that bring back those of these feeders that an import retired."""
    found = connection.execute(
        "SELECT feeder_id FROM grid.feeder WHERE feeder_id = ANY(%s) "
        "AND in_service_to IN (SELECT loaded_at FROM gridjob_store.load)",
        [list(ids)],
    )
    back = pl.Series("feeder_id", [id for (id,) in found], pl.String)
    return back.to_frame().with_columns(in_service_to=pl.lit(None, TIME))


def districts(connection: Connection) -> pl.DataFrame:
    return read_frame(connection, "SELECT feeder_id, district FROM grid.feeder", _DISTRICTS)


def listed_in_service(connection: Connection) -> pl.DataFrame:
    query = """
        SELECT feeder_id, district FROM grid.feeder
        WHERE coalesce(in_service_to > now(), true) AND NOT EXISTS (
            SELECT FROM gridjob_store.inferred_feeder AS inferred
            WHERE inferred.feeder_id = feeder.feeder_id
        )
    """
    return read_frame(connection, query, _DISTRICTS)


def retirements(connection: Connection, ids: Sequence[str]) -> pl.DataFrame:
    """Rows that retire these feeders as of this import."""
    now = value(connection, "SELECT now()").astimezone(UTC)
    return pl.DataFrame({"feeder_id": ids}).with_columns(in_service_to=pl.lit(now, TIME))


def infer(connection: Connection, feeds: Sequence[InputTable]) -> int:
    """Add the feeders that only these feeds name, each from its first row, and return how many."""
    if not feeds:
        return 0
    with open_inputs(connection, Settings()) as inputs:
        rows = first_known([inputs.rows(feed) for feed in feeds])
    statement = sql.SQL(
        """
        WITH seen AS ({}),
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


def note_assets(connection: Connection) -> None:
    """Remember the listed feeders as they are, for date_asset_changes in the same transaction."""
    connection.execute(
        """
        CREATE TEMP TABLE feeder_before ON COMMIT DROP AS
        SELECT feeder_id, to_jsonb(feeder.*) - %s::text[] AS attributes FROM grid.feeder
        WHERE NOT EXISTS (SELECT FROM gridjob_store.inferred_feeder AS inferred
                          WHERE inferred.feeder_id = feeder.feeder_id)
        """,
        [list(UNDATED)],
    )


def date_asset_changes(connection: Connection) -> int:
    """Keep each value that was just replaced for the slots before now. Returns how many feeders.

    A column that was empty throughout is new knowledge about the past, not a change. A change
    that the same import dates itself needs no second date.
    """
    return value(
        connection,
        """
        WITH changed AS MATERIALIZED (
            SELECT feeder_id, old.attributes, to_jsonb(feeder.*) AS new
            FROM pg_temp.feeder_before AS old JOIN grid.feeder USING (feeder_id)
            WHERE NOT to_jsonb(feeder.*) @> old.attributes
        ),
        filled AS (
            SELECT DISTINCT key
            FROM pg_temp.feeder_before, jsonb_object_keys(jsonb_strip_nulls(attributes)) AS key
        ),
        dated AS (
            INSERT INTO grid.asset_change (feeder_id, changed_at, attribute, old_value)
            SELECT feeder_id, now(), key, value
            FROM changed, jsonb_each_text(attributes) JOIN filled USING (key)
            WHERE value IS DISTINCT FROM new ->> key AND (feeder_id, lower(key)) NOT IN (
                SELECT feeder_id, lower(attribute) FROM grid.asset_change
                WHERE xmin = pg_current_xact_id()::xid
            )
            RETURNING feeder_id
        )
        SELECT count(DISTINCT feeder_id) FROM dated
        """,
    )


def undate_asset_changes(connection: Connection, feeder_ids: Sequence[str]) -> None:
    """Drop the changes that imports dated by their own time, so the values hold for the past."""
    changes = metadata.tables["grid.asset_change"]
    dated_by_import = changes.delete().where(
        changes.c.feeder_id == sa.any_(sa.literal(list(feeder_ids), sa.ARRAY(sa.Text))),
        changes.c.changed_at.in_(sa.select(LOAD.c.loaded_at)),
    )
    connection.core.execute(dated_by_import)
