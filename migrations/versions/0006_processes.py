"""How the job knows its own processes."""

from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.execute("""
        CREATE TABLE gridjob_store.run_session (
            run_id bigint PRIMARY KEY REFERENCES gridjob_store.run ON DELETE CASCADE,
            backend_pid int NOT NULL
        );
        CREATE TABLE gridjob_store.backfill_token (token text PRIMARY KEY);
    """)
