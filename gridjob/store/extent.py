"""Quick questions about the inputs, for deciding what there is to do."""

from collections.abc import Sequence
from datetime import datetime

from gridjob.store.database import Connection, value


def has_feeders(connection: Connection) -> bool:
    return value(connection, "SELECT EXISTS (SELECT FROM grid.feeder)")


def first_fault_at(connection: Connection) -> datetime | None:
    return value(connection, "SELECT min(occurred_at) FROM grid.fault WHERE isfinite(occurred_at)")


def feeders_in_service(connection: Connection, slots: Sequence[datetime]) -> dict[datetime, int]:
    rows = connection.execute(
        """
        WITH service AS (
            SELECT tstzrange(in_service_from, in_service_to) AS period, count(*) AS feeders
            FROM grid.feeder WHERE (in_service_to < in_service_from) IS NOT TRUE GROUP BY 1
        )
        SELECT as_of, coalesce(sum(feeders), 0)::int
        FROM unnest(%s::timestamptz[]) AS as_of LEFT JOIN service ON period @> as_of GROUP BY 1
        """,
        [list(slots)],
    )
    return dict(rows.fetchall())
