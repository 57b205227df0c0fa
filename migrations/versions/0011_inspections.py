"""Inspections, and the part of a feeder that a job renewed."""

from alembic import op
from sqlalchemy import text

from gridjob.errors import JobError

revision = "0011"
down_revision = "0010"

_SHARE = r"^(0([.][0-9]*)?|1([.]0*)?|[0-9.]+e-[0-9]+)$"


def upgrade() -> None:
    # Loaders and [sources] may name what a user made, so only the user can rename it.
    if _holds("to_regclass('grid.inspection') IS NOT NULL"):
        raise JobError(
            "Nothing was migrated: gridjob now needs the name grid.inspection, which one of your "
            "tables has. Run ALTER TABLE grid.inspection RENAME TO own_inspection, change whatever "
            "names it, and migrate again. [sources.inspection] can then read it."
        )
    op.execute("ALTER TABLE grid.maintenance ADD IF NOT EXISTS renewed_share float8")
    if _holds(f"EXISTS (SELECT FROM grid.maintenance WHERE renewed_share::text !~ '{_SHARE}')"):
        raise JobError(
            "Nothing was migrated: renewed_share now means the part of a feeder, from 0 to 1, "
            "that a job replaced, and your column of that name holds other values. Run ALTER TABLE "
            "grid.maintenance RENAME renewed_share TO own_renewed_share, and migrate again."
        )
    if _holds("pg_typeof((NULL::grid.maintenance).renewed_share) <> 'float8'::regtype"):
        op.execute(
            "ALTER TABLE grid.maintenance "
            "ALTER renewed_share TYPE float8 USING renewed_share::text::float8"
        )
    op.execute("""
        CREATE TABLE grid.inspection (
            feeder_id text NOT NULL,
            inspected_at timestamptz NOT NULL,
            kind text,
            outcome text,
            recorded_at timestamptz
        );
        CREATE INDEX inspection_by_time ON grid.inspection (inspected_at);
    """)


def _holds(condition: str) -> bool:
    return bool(op.get_bind().scalar(text(f"SELECT {condition}")))
