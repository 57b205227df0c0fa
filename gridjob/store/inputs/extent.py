"""Quick questions about the inputs, for deciding what there is to do. They load no frames."""

from collections.abc import Sequence
from datetime import datetime

from psycopg import sql

from gridjob.errors import InputError
from gridjob.inputs import FAULT, FEEDER, INSPECTION, MAINTENANCE
from gridjob.settings import Settings
from gridjob.store.database import Connection, value
from gridjob.store.inputs.digests import digest
from gridjob.store.inputs.sources import Rows, any_rows, open_inputs


def require_feeders(connection: Connection, settings: Settings) -> None:
    with open_inputs(connection, settings) as inputs:
        if not any_rows(inputs.rows(FEEDER)):
            raise InputError(
                "There are no feeders to forecast. Load them first: gridjob import FOLDER"
            )


def first_fault_at(connection: Connection, settings: Settings) -> datetime | None:
    with open_inputs(connection, settings) as inputs:
        faults = inputs.rows(FAULT)
        return value(faults.connection, end_of(faults, "ASC"))


def last_fault_at(connection: Connection, settings: Settings, now: datetime) -> datetime | None:
    with open_inputs(connection, settings) as inputs:
        faults = inputs.rows(FAULT).before(now)
        return value(faults.connection, end_of(faults, "DESC"))


def end_of(rows: Rows, order: str) -> sql.Composable:
    """A query for the first or the last event time, which an index answers at once."""
    return sql.SQL("SELECT {} {} ORDER BY {} {} LIMIT 1").format(
        rows.clock.value, rows.source, rows.clock.raw, sql.SQL(order)
    )


def feeders_in_service(
    connection: Connection, slots: Sequence[datetime], settings: Settings
) -> dict[datetime, int]:
    if not slots:
        return {}
    with open_inputs(connection, settings) as inputs:
        feeders = inputs.rows(FEEDER)
        query = sql.SQL(
            """
            WITH service AS (
                SELECT tstzrange(since, until) AS period, count(*) AS feeders
                FROM (SELECT {} AS since, {} AS until {}) AS feeder
                WHERE (until < since) IS NOT TRUE GROUP BY 1
            )
            SELECT as_of, coalesce(sum(feeders), 0)::int
            FROM unnest({}) AS as_of LEFT JOIN service ON period @> as_of GROUP BY 1
            """
        ).format(
            feeders.fields["in_service_from"].value,
            feeders.column("in_service_to"),
            feeders.source,
            list(slots),
        )
        return dict(feeders.connection.execute(query).fetchall())


def outcomes_digest(connection: Connection, as_of: datetime, settings: Settings) -> str:
    """Changes with any fault, feeder or work that an evaluation at `as_of` could read."""
    with open_inputs(connection, settings) as inputs:
        feeders = inputs.rows(FEEDER, as_of).only(
            ["feeder_id", "district", "in_service_from", "in_service_to"]
        )
        others = (inputs.rows(table, as_of) for table in (FAULT, MAINTENANCE, INSPECTION))
        return "".join(str(digest(rows)) for rows in (*others, feeders))
