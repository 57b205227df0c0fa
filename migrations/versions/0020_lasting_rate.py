"""Each feeder's lasting fault rate, on which feeder_per_km rests."""

from alembic import op

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    op.execute("ALTER TABLE gridjob_store.feeder_outlook ADD lasting_rate real")
