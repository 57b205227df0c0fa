"""Deleting old results, on request only."""

from datetime import datetime

from psycopg import sql

from gridjob.errors import InputError
from gridjob.store.database import Connection, lock, value
from gridjob.store.ledger import NEWEST_SLOT

# Without these, a slot is not a forecast that can be judged.
_ESSENTIAL = ("slot", "forecast", "slot_feed")
_OLD_SLOTS = (
    f"SELECT slot_id FROM gridjob_store.slot WHERE as_of < %(before)s AND slot_id <> {NEWEST_SLOT}"
)


def _conditions(connection: Connection, *, keep_forecasts: bool) -> dict[str, str]:
    """By table, in an order in which nothing is deleted while another row needs it."""
    of_slots = connection.execute(
        """
        SELECT relname FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
        WHERE relnamespace = 'gridjob_store'::regnamespace AND relkind = 'r' AND attname = 'slot_id'
        ORDER BY relname = 'slot', relname
        """
    )
    whole = f"{_OLD_SLOTS} AND NOT is_current" if keep_forecasts else _OLD_SLOTS
    conditions = {
        name: f"slot_id IN ({whole if name in _ESSENTIAL else _OLD_SLOTS})" for (name,) in of_slots
    }
    if keep_forecasts:
        return conditions
    kept = f"gridjob_store.slot WHERE slot_id NOT IN ({whole})"
    evaluation = f"as_of < %(before)s AND as_of NOT IN (SELECT as_of FROM {kept})"
    model = f"""
        cutoff < %(before)s AND model_id NOT IN
        (SELECT model_id FROM {kept} UNION SELECT model_id FROM gridjob_store.pin)
    """
    run = f"""
        as_of < %(before)s AND status <> 'running' AND run_id NOT IN (
            SELECT run_id FROM {kept}
            UNION SELECT run_id FROM gridjob_store.model WHERE NOT ({model})
            UNION SELECT run_id FROM gridjob_store.evaluation WHERE NOT ({evaluation})
        )
    """
    return conditions | {"evaluation": evaluation, "model": model, "run": run}


def prune(
    connection: Connection, before: datetime, *, keep_forecasts: bool, dry_run: bool
) -> dict[str, int]:
    """How many rows go from each table. The newest slot, and the models in use, always stay."""
    if value(connection, "SELECT %s > now()", [before]):
        raise InputError("--before lies in the future, so nothing was deleted. Check the year.")
    lock(connection, "evaluations")
    counts, parameters = {}, {"before": before}
    for table, condition in _conditions(connection, keep_forecasts=keep_forecasts).items():
        verb = "SELECT count(*)" if dry_run else "DELETE"
        statement = sql.SQL(f"{verb} FROM {{}} WHERE {condition}")
        cursor = connection.execute(
            statement.format(sql.Identifier("gridjob_store", table)), parameters
        )
        counts[table] = cursor.fetchall()[0][0] if dry_run else cursor.rowcount
    if not (dry_run or keep_forecasts):
        # Or the next run would take the pruned slots for missed ones.
        connection.execute(
            """
            UPDATE gridjob_store.calendar
            SET live_since = (SELECT least(min(as_of), %(before)s) FROM gridjob_store.slot)
            WHERE live_since < %(before)s AND %(any)s
            """,
            parameters | {"any": counts["slot"] > 0},
        )
    return counts
