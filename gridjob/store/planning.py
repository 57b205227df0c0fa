"""What the job reads and writes for the planning views, besides a slot's rows."""

from datetime import datetime

from gridjob.settings import Settings
from gridjob.settings.planning import Planning
from gridjob.store.database import Connection, value

COSTS = """(
    SELECT %(currency)s::text AS currency, %(cost_per_fault)s::float8 AS per_fault,
           %(cost_per_customer_out)s::float8 AS per_customer_out,
           %(cost_per_customer_minute)s::float8 AS per_customer_minute
)"""


def save_costs(connection: Connection, planning: Planning) -> None:
    """Have current_priority use these costs. Nothing is written if it does already."""
    connection.execute(
        f"""
        INSERT INTO gridjob_store.cost
        SELECT true, * FROM {COSTS} wanted EXCEPT SELECT * FROM gridjob_store.cost
        ON CONFLICT (is_only_row) DO UPDATE
        SET (currency, per_fault, per_customer_out, per_customer_minute) = (excluded.currency,
            excluded.per_fault, excluded.per_customer_out, excluded.per_customer_minute)
        """,
        dict(planning),
    )


def earlier_model_id(
    connection: Connection, as_of: datetime, model_id: int, settings: Settings
) -> int | None:
    """The model of the slot before this one, if it is another model with the same settings."""
    return value(
        connection,
        """
        SELECT model_id FROM (
            SELECT model_id, settings_hash FROM gridjob_store.slot
            WHERE is_current AND as_of < %s ORDER BY as_of DESC LIMIT 1
        ) earlier WHERE model_id <> %s AND settings_hash = %s
        """,
        [as_of, model_id, settings.hash],
    )
