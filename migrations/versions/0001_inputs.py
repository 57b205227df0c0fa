"""The input tables."""

from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.execute("""
        CREATE TABLE grid.feeder (
            feeder_id text PRIMARY KEY,
            name text,
            substation text,
            district text,
            weather_area text,
            latitude float8,
            longitude float8,
            length_km float8,
            customers float8,
            in_service_from timestamptz,
            in_service_to timestamptz
        );
        CREATE TABLE grid.fault (
            feeder_id text NOT NULL,
            occurred_at timestamptz NOT NULL,
            restored_at timestamptz,
            cause text,
            customers_out float8,
            recorded_at timestamptz
        );
        CREATE TABLE grid.alarm_event (
            feeder_id text NOT NULL,
            occurred_at timestamptz NOT NULL,
            kind text,
            duration_s float8,
            recorded_at timestamptz
        );
        CREATE TABLE grid.grid_state (
            feeder_id text NOT NULL,
            observed_at timestamptz NOT NULL,
            recorded_at timestamptz
        );
        CREATE TABLE grid.weather (
            weather_area text NOT NULL,
            observed_at timestamptz NOT NULL,
            recorded_at timestamptz
        );
        CREATE TABLE grid.maintenance (
            feeder_id text NOT NULL,
            performed_at timestamptz NOT NULL,
            kind text,
            recorded_at timestamptz
        );
        CREATE TABLE grid.asset_change (
            feeder_id text NOT NULL,
            changed_at timestamptz NOT NULL,
            attribute text NOT NULL,
            old_value text,
            recorded_at timestamptz
        );
        CREATE TABLE grid.succession (
            feeder_id text NOT NULL,
            changed_at timestamptz NOT NULL,
            predecessor_id text NOT NULL,
            share float8,
            recorded_at timestamptz
        );
        CREATE INDEX asset_change_by_time ON grid.asset_change (changed_at);
        CREATE INDEX succession_by_time ON grid.succession (changed_at);
        CREATE INDEX fault_by_time ON grid.fault (occurred_at);
        CREATE INDEX alarm_event_by_time ON grid.alarm_event (occurred_at);
        CREATE INDEX grid_state_by_time ON grid.grid_state (observed_at);
        CREATE INDEX weather_by_time ON grid.weather (observed_at);
        CREATE INDEX maintenance_by_time ON grid.maintenance (performed_at);
        CREATE INDEX alarm_event_by_recording ON grid.alarm_event (recorded_at)
            WHERE recorded_at IS NOT NULL;
        CREATE INDEX grid_state_by_recording ON grid.grid_state (recorded_at)
            WHERE recorded_at IS NOT NULL;
        CREATE INDEX maintenance_by_feeder ON grid.maintenance (feeder_id, performed_at);

        CREATE TABLE gridjob_store.load (
            transaction_id bigint PRIMARY KEY,
            loaded_at timestamptz NOT NULL
        );
        CREATE TABLE gridjob_store.replaced_row (
            input_table text NOT NULL,
            owner_id text NOT NULL,
            event_at timestamptz,
            old_row jsonb NOT NULL,
            loaded_at timestamptz,
            replaced_at timestamptz NOT NULL DEFAULT now()
        );
        CREATE TABLE gridjob_store.inferred_feeder (
            feeder_id text PRIMARY KEY,
            known_from timestamptz NOT NULL
        );

        CREATE TABLE gridjob_store.copied_inputs (digest text NOT NULL);
        CREATE TABLE gridjob_store.feeder (
            feeder_id text PRIMARY KEY,
            name text,
            substation text,
            district text,
            latitude float8,
            longitude float8,
            length_km float8,
            customers float8,
            in_service_from timestamptz,
            in_service_to timestamptz,
            last_maintenance_at timestamptz
        );
        CREATE TABLE gridjob_store.counted_fault (
            feeder_id text,
            occurred_at timestamptz,
            restored_at timestamptz,
            cause text,
            customers_out float8,
            is_major boolean NOT NULL,
            n_rows integer NOT NULL,
            last_row_at timestamptz NOT NULL,
            PRIMARY KEY (feeder_id, occurred_at)
        );
        CREATE TABLE gridjob_store.maintenance (
            feeder_id text NOT NULL,
            performed_at timestamptz NOT NULL,
            kind text
        );
        CREATE INDEX counted_fault_by_time ON gridjob_store.counted_fault (occurred_at);
        CREATE INDEX maintenance_copy_by_feeder
            ON gridjob_store.maintenance (feeder_id, performed_at);
    """)
