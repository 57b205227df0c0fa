"""Stored investment plans, and the copy of the feeder columns that they read."""

from alembic import op

revision = "0022"
down_revision = "0021"


def upgrade() -> None:
    op.execute("""
        CREATE TABLE gridjob_store.plan (
            plan_id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            made_at timestamptz NOT NULL DEFAULT now(),
            as_of timestamptz NOT NULL,
            currency text NOT NULL,
            assumptions text[] NOT NULL
        );
        CREATE TABLE gridjob_store.plan_job (
            plan_id int,
            year int,
            feeder_id text,
            remedy text NOT NULL,
            lasts_years int NOT NULL,
            cost float8,
            net_present_value float8,
            saifi_removed float8,
            saidi_removed float8,
            faults_removed float8,
            customer_minutes_removed float8,
            PRIMARY KEY (plan_id, year, feeder_id)
        );
        CREATE TABLE gridjob_store.plan_column (
            feeder_id text,
            name text,
            label text,
            PRIMARY KEY (feeder_id, name)
        );
    """)
