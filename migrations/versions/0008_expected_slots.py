"""The calendar keeps its slots ahead of time, and the copied longitudes end at 180."""

from datetime import UTC, datetime

from alembic import op

from gridjob.settings import Schedule, Settings
from gridjob.slots import expected_slots
from gridjob.zones import zone_names

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.execute("""
        ALTER TABLE gridjob_store.calendar ADD slots timestamptz[] NOT NULL DEFAULT '{}';
        UPDATE gridjob_store.feeder SET longitude = longitude - 360
        WHERE longitude > 180 AND longitude <= 360;
    """)
    # So that missed slots are counted before the next run, too. There is at most one calendar.
    execute = op.get_bind().exec_driver_sql
    calendar = execute("SELECT timezone, score_every, live_since FROM gridjob_store.calendar")
    for zone, period, first in calendar.all():
        if zone in zone_names():
            schedule = Schedule(score_every=period, retrain_every="year")
            settings = Settings(timezone=zone, schedule=schedule)
            slots = list(expected_slots(first, datetime.now(UTC), settings))
            execute("UPDATE gridjob_store.calendar SET slots = %(slots)s", {"slots": slots})
