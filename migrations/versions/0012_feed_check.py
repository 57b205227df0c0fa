"""When the feeds were last checked, so that an idle run need not read them again."""

from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.execute("ALTER TABLE gridjob_store.feed ADD checked_at timestamptz")
