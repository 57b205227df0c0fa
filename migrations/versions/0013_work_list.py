"""Each slot's work list, and the copies of visits that its views read."""

from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.execute("""
        CREATE TABLE gridjob_store.work_item (
            slot_id int,
            feeder_id text,
            rank int NOT NULL,
            horizon_days smallint NOT NULL,
            basis text NOT NULL,
            avoidable_faults real NOT NULL,
            last_visit_at timestamptz,
            defect_found_at timestamptz,
            look_for text,
            alarms int,
            alarm_days smallint,
            usual_alarms real,
            alarm_kind text,
            PRIMARY KEY (slot_id, feeder_id)
        );
        CREATE TABLE gridjob_store.feeder_visit (
            feeder_id text PRIMARY KEY,
            last_visit_at timestamptz NOT NULL,
            defect_found_at timestamptz
        );
        CREATE TABLE gridjob_store.inspection (
            feeder_id text NOT NULL,
            inspected_at timestamptz NOT NULL,
            outcome text NOT NULL
        );
    """)
