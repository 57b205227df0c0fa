"""Deleting old results, on request only."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from gridjob.errors import InputError
from gridjob.store.database import Connection, lock, value
from gridjob.store.definitions import declared_tables
from gridjob.store.evaluations import EVALUATION
from gridjob.store.ledger import CALENDAR, NEWEST_SLOT, SLOT
from gridjob.store.models import MODEL, PIN
from gridjob.store.runs import RUN

# Without these, a slot is not a forecast that can be judged.
_ESSENTIAL = ("slot", "forecast", "slot_feed", "day_outlook")


def _conditions(
    before: datetime, *, keep_forecasts: bool
) -> dict[sa.Table, sa.ColumnElement[bool]]:
    """By table, in an order in which nothing is deleted while another row needs it."""
    is_old = (SLOT.c.as_of < before) & (SLOT.c.slot_id != sa.text(NEWEST_SLOT))
    old = sa.select(SLOT.c.slot_id).where(is_old)
    whole = old.where(~SLOT.c.is_current) if keep_forecasts else old
    of_slots = (table for table in declared_tables().tables.values() if "slot_id" in table.c)
    conditions: dict[sa.Table, sa.ColumnElement[bool]] = {
        table: table.c.slot_id.in_(whole if table.name in _ESSENTIAL else old)
        for table in sorted(of_slots, key=lambda table: (table is SLOT, table.name))
    }
    if keep_forecasts:
        return conditions

    def unused(column: sa.Column[Any], *users: sa.Table) -> sa.ColumnElement[bool]:
        """Whether no row that stays in those tables has the same value."""
        kept = (sa.select(t.c[column.name]).where(~conditions.get(t, sa.false())) for t in users)
        return column.not_in(sa.union_all(*kept))

    conditions[EVALUATION] = (EVALUATION.c.as_of < before) & unused(EVALUATION.c.as_of, SLOT)
    conditions[MODEL] = (MODEL.c.cutoff < before) & unused(MODEL.c.model_id, SLOT, PIN)
    is_over = (RUN.c.as_of < before) & (RUN.c.status != "running")
    return conditions | {RUN: is_over & unused(RUN.c.run_id, SLOT, MODEL, EVALUATION)}


def prune(
    connection: Connection, before: datetime, *, keep_forecasts: bool, dry_run: bool
) -> dict[str, int]:
    """How many rows go from each table. The newest slot, and the models in use, always stay."""
    if value(connection, "SELECT %s > now()", [before]):
        raise InputError("--before lies in the future, so nothing was deleted. Check the year.")
    lock(connection, "evaluations")
    counts = {}
    for table, condition in _conditions(before, keep_forecasts=keep_forecasts).items():
        if dry_run:
            query = sa.select(sa.func.count()).select_from(table).where(condition)
            counts[table.name] = connection.core.execute(query).scalar_one()
        else:
            counts[table.name] = connection.core.execute(table.delete().where(condition)).rowcount
    if counts["slot"] and not (dry_run or keep_forecasts):
        # Or the next run would take the pruned slots for missed ones.
        first = sa.select(sa.func.least(sa.func.min(SLOT.c.as_of), before)).scalar_subquery()
        earlier = CALENDAR.update().where(CALENDAR.c.live_since < before)
        connection.core.execute(earlier.values(live_since=first))
    return counts
