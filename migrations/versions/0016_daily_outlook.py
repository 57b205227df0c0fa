"""Each slot's outlook for the next days, and the days' faults that it is judged by."""

from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.execute("""
        CREATE TABLE gridjob_store.day_outlook (
            slot_id int,
            area_kind text,
            area text,
            first_day date NOT NULL,
            starts_mid_day boolean NOT NULL,
            expected real[] NOT NULL,
            low int[] NOT NULL,
            high int[] NOT NULL,
            range_chance real[] NOT NULL,
            usual real[] NOT NULL,
            has_weather_forecast boolean[] NOT NULL,
            PRIMARY KEY (slot_id, area_kind, area)
        );
        CREATE TABLE gridjob_store.observed_day (
            day date,
            area_kind text,
            area text,
            faults int NOT NULL,
            settings_hash text NOT NULL,
            PRIMARY KEY (day, area_kind, area)
        );
    """)
