"""A track record that outlasts changed settings and deleted feeders. Every evaluation stays."""

from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.execute("""
        DROP TABLE gridjob_store.tally;
        CREATE TABLE gridjob_store.period_sums (digest bigint PRIMARY KEY, content bytea NOT NULL);
        ALTER TABLE gridjob_store.period_sums ALTER content SET STORAGE EXTERNAL;

        ALTER TABLE gridjob_store.evaluation RENAME evidence TO outcomes;
        ALTER TABLE gridjob_store.evaluation_row ADD n_settings int NOT NULL DEFAULT 1;
        ALTER TABLE gridjob_store.evaluation_row ALTER n_settings DROP DEFAULT;
        UPDATE gridjob_store.evaluation_row SET n_settings = 0 WHERE n_forecasts = 0;

        CREATE TABLE gridjob_store.judged_feeder (
            feeder_id text PRIMARY KEY,
            listed_until timestamptz NOT NULL,
            digest bigint NOT NULL,
            in_service_from timestamptz,
            in_service_to timestamptz,
            texts jsonb NOT NULL
        );
        CREATE TABLE gridjob_store.judged_fault (
            feeder_id text NOT NULL REFERENCES gridjob_store.judged_feeder ON DELETE CASCADE,
            occurred_at timestamptz NOT NULL,
            recorded_at timestamptz,
            restored_at timestamptz,
            cause text,
            customers_out float8
        );
        CREATE INDEX judged_fault_by_feeder ON gridjob_store.judged_fault (feeder_id);
    """)
    # For feeders that are deleted before the next run, the views' copies are all that is left.
    op.execute("""
        INSERT INTO gridjob_store.judged_feeder
        SELECT feeder_id, newest, 0, in_service_from, in_service_to,
               jsonb_build_object('name', name, 'substation', substation, 'district', district)
        FROM gridjob_store.feeder, (SELECT max(as_of) AS newest FROM gridjob_store.evaluation) e
        WHERE newest IS NOT NULL;

        INSERT INTO gridjob_store.judged_fault
        SELECT DISTINCT feeder_id, at, NULL::timestamptz, restored_at, cause,
               CASE WHEN at = occurred_at THEN customers_out END
        FROM gridjob_store.counted_fault JOIN gridjob_store.judged_feeder USING (feeder_id),
             unnest(ARRAY[occurred_at, last_row_at]) AS at;
    """)
