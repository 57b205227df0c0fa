"""What planners ask beyond the probability."""

from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.execute("""
        CREATE TABLE gridjob_store.slot_horizon (
            slot_id int,
            horizon_days smallint,
            place smallint NOT NULL,
            n_groups smallint NOT NULL,
            n_feeders int NOT NULL,
            follow_up_days smallint,
            typical_faults float8 NOT NULL,
            customers_out float8,
            customer_minutes float8,
            customers float8,
            PRIMARY KEY (slot_id, horizon_days)
        );
        CREATE TABLE gridjob_store.slot_cause (
            slot_id int,
            place smallint,
            cause_group text NOT NULL,
            PRIMARY KEY (slot_id, place)
        );
        CREATE TABLE gridjob_store.slot_phrase (
            slot_id int,
            phrase smallint,
            topic text NOT NULL,
            template text NOT NULL,
            PRIMARY KEY (slot_id, phrase)
        );
        CREATE TABLE gridjob_store.slot_precedent (
            slot_id int,
            place smallint,
            pattern_id smallint,
            occurred_at timestamptz NOT NULL,
            similar_feeder_id text NOT NULL,
            PRIMARY KEY (slot_id, place)
        );
        CREATE TABLE gridjob_store.feeder_outlook (
            slot_id int,
            customers_per_fault real,
            minutes_per_fault real,
            loss_gap smallint,
            pattern_id smallint,
            feeder_id text,
            like_feeder_id text,
            phrases smallint[] NOT NULL,
            evidence real[] NOT NULL,
            log_factors smallint[] NOT NULL,
            cause_shares smallint[] NOT NULL,
            ranges smallint[] NOT NULL,
            similar_faults smallint[],
            PRIMARY KEY (slot_id, feeder_id)
        );
        CREATE TABLE gridjob_store.area_outlook (
            slot_id int,
            n_feeders int NOT NULL,
            area_kind text,
            area text,
            expected real[] NOT NULL,
            low int[] NOT NULL,
            high int[] NOT NULL,
            PRIMARY KEY (slot_id, area_kind, area)
        );
        CREATE TABLE gridjob_store.earlier_model_forecast (
            slot_id int,
            model_id int NOT NULL,
            probability real NOT NULL,
            horizon_days smallint,
            feeder_id text,
            PRIMARY KEY (slot_id, feeder_id, horizon_days)
        );
        CREATE TABLE gridjob_store.cost (
            is_only_row boolean PRIMARY KEY,
            currency text NOT NULL,
            per_fault float8,
            per_customer_out float8,
            per_customer_minute float8
        )
    """)
