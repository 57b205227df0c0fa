"""Reading the published views, for people."""

from typing import Any

import sqlalchemy as sa

from gridjob.store.database import Connection
from gridjob.store.ledger import NEWEST_SLOT, SETTINGS, SLOT
from gridjob.store.planning.explanations import SLOT_HORIZON


def health(connection: Connection) -> list[Any]:
    return connection.execute("SELECT * FROM gridjob.health").fetchall()


def newest_slot(connection: Connection) -> Any:
    """None until a slot is published. `settings` are those that it was made under."""
    now = sa.func.now()
    horizons = sa.select(sa.func.array_agg(SLOT_HORIZON.c.horizon_days))
    query = sa.select(
        SLOT,
        horizons.where(SLOT_HORIZON.c.slot_id == SLOT.c.slot_id).label("horizons"),
        (now > SLOT.c.stale_at).label("is_stale"),
        now.label("read_at"),
        SETTINGS.c.document.label("settings"),
    )
    query = query.join_from(SLOT, SETTINGS).where(SLOT.c.slot_id == sa.text(NEWEST_SLOT))
    return connection.core.execute(query).first()


def current_risk(connection: Connection) -> list[Any]:
    query = "SELECT * FROM gridjob.current_risk ORDER BY horizon_days, rank"
    return connection.execute(query).fetchall()


def latest_calibration(connection: Connection) -> list[Any]:
    query = """
        SELECT * FROM gridjob.calibration_report
        WHERE segment = 'all' AND as_of = (SELECT as_of FROM gridjob.newest_slot)
        ORDER BY horizon_days, model <> 'published', model LIKE '%raw', model
    """
    return connection.execute(query).fetchall()
