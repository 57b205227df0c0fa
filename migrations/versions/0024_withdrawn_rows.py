"""Which replaced rows a later export withdrew."""

from alembic import op

revision = "0024"
down_revision = "0023"


def upgrade() -> None:
    op.execute(
        "ALTER TABLE gridjob_store.replaced_row ADD is_withdrawn boolean NOT NULL DEFAULT false"
    )
