"""The reliability indices of past years."""

from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.execute("""
        CREATE TABLE gridjob_store.reliability_index (
            year int,
            scope text,
            name text,
            with_major_events boolean,
            saifi float8,
            saidi float8,
            caidi float8,
            maifi float8,
            customers float8,
            n_interruptions int NOT NULL,
            n_incomplete int NOT NULL,
            customers_interrupted float8 NOT NULL,
            customer_minutes float8 NOT NULL,
            saidi_of_forecast_causes float8,
            known_share float8 NOT NULL,
            is_partial boolean NOT NULL,
            n_major_event_days int NOT NULL,
            major_event_threshold float8,
            PRIMARY KEY (year, scope, name, with_major_events)
        );
    """)
