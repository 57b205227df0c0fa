"""What is wrong with a feed, in place of how long it may be quiet."""

from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.execute("""
        ALTER TABLE gridjob_store.slot_feed ALTER silent_after DROP NOT NULL, ADD problem text;
        ALTER TABLE gridjob_store.feed ADD problem text;
    """)
