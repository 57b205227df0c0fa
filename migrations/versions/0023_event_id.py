"""The source's own key of a fault."""

from alembic import op
from sqlalchemy import text

revision = "0023"
down_revision = "0022"


def upgrade() -> None:
    op.execute("ALTER TABLE grid.fault ADD IF NOT EXISTS event_id text")
    # Imports stored a column of numbers as float8, and must find its keys again as text.
    # Any other type is the choice of a user's own loader, and is read as text.
    is_float = "SELECT pg_typeof((NULL::grid.fault).event_id) = 'float8'::regtype"
    if op.get_bind().scalar(text(is_float)):
        op.execute(
            "ALTER TABLE grid.fault ALTER event_id TYPE text USING event_id::text::numeric::text"
        )
