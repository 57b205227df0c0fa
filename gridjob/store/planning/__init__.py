"""The newest slot's priorities, priced by the settings, and the job's own planning queries."""

from typing import Any, Literal

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from gridjob.settings.planning import Planning
from gridjob.store.database import Connection
from gridjob.store.definitions import key, required, table
from gridjob.store.planning.losses import priorities_query

COST = table(
    "cost",
    key("is_only_row", sa.Boolean),
    required("currency", sa.Text),
    sa.Column("per_fault", sa.Double),
    sa.Column("per_customer_out", sa.Double),
    sa.Column("per_customer_minute", sa.Double),
)

Order = Literal["probability", "expected_faults", "expected_customer_minutes", "expected_cost"]

GIVEN_COSTS = """(
    SELECT %(currency)s::text AS currency, %(cost_per_fault)s::float8 AS per_fault,
           %(cost_per_customer_out)s::float8 AS per_customer_out,
           %(cost_per_customer_minute)s::float8 AS per_customer_minute
)"""


_CHOSEN = f"""
    ({priorities_query(GIVEN_COSTS)}) p
    WHERE (%(days)s::int IS NULL OR horizon_days = %(days)s)
      AND (%(district)s::text IS NULL OR district = %(district)s)
      AND (%(substation)s::text IS NULL OR substation = %(substation)s)
      AND (%(feeder_id)s::text IS NULL OR feeder_id = %(feeder_id)s)
"""
_ANYWHERE = dict.fromkeys(("district", "substation", "feeder_id"))


def priorities(
    connection: Connection,
    planning: Planning,
    horizon_days: int | None = None,
    *,
    by: Order = "probability",
    limit: int | None = None,
    **where: str | None,
) -> list[Any]:
    """Rows of current_priority at these costs. `where` is a district, substation or feeder_id."""
    return connection.execute(
        f"""
        SELECT * FROM {_CHOSEN}
        ORDER BY horizon_days, {by} DESC NULLS LAST, rank LIMIT %(limit)s
        """,
        {**dict(planning), **_ANYWHERE, **where, "days": horizon_days, "limit": limit},
    ).fetchall()


def stakes(connection: Connection, planning: Planning, horizon_days: int) -> list[Any]:
    """What a plan chooses among: each feeder's expected losses, and its shares by cause group."""
    return connection.execute(
        f"""
        SELECT p.*, shares FROM (
            SELECT feeder_id, name, district, substation, length_km, customers, rank, flags,
                   expected_faults, expected_customers_out, expected_customer_minutes, expected_cost
            FROM {_CHOSEN}
        ) p JOIN (
            SELECT feeder_id, json_object_agg(cause_group, share) AS shares
            FROM gridjob.feeder_cause
            WHERE as_of = (SELECT as_of FROM gridjob.newest_slot) AND horizon_days = %(days)s
            GROUP BY feeder_id
        ) causes USING (feeder_id) ORDER BY rank
        """,
        {**dict(planning), **_ANYWHERE, "days": horizon_days},
    ).fetchall()


def feeder_names(
    connection: Connection, column: Literal["district", "substation", "feeder_id"]
) -> list[str]:
    query = f"SELECT DISTINCT {column} FROM gridjob.feeder WHERE {column} IS NOT NULL ORDER BY 1"
    return [name for (name,) in connection.execute(query)]


def save_costs(connection: Connection, planning: Planning) -> None:
    """Have current_priority use these costs. Nothing is written if it does already."""
    costs = {
        "currency": planning.currency,
        "per_fault": planning.cost_per_fault,
        "per_customer_out": planning.cost_per_customer_out,
        "per_customer_minute": planning.cost_per_customer_minute,
    }
    if not connection.core.scalar(COST.select().filter_by(**costs)):
        new = insert(COST).values(is_only_row=True, **costs)
        connection.core.execute(new.on_conflict_do_update(COST.primary_key, set_=costs))
