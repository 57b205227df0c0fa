"""Whether the database's schema is the one this code was written for."""

from pathlib import Path

from gridjob.errors import JobError
from gridjob.store.database import Connection, value

_PACKAGE = Path(__file__).parents[1]
# Inside the package in a wheel, beside it in a checkout.
MIGRATIONS = next(
    p for p in (_PACKAGE / "migrations", _PACKAGE.parent / "migrations") if p.is_dir()
)
# Read from the file names, so that only `gridjob migrate` loads Alembic.
REVISIONS = sorted(path.name[:4] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))
HEAD = REVISIONS[-1]


def schema_version(connection: Connection) -> str | None:
    if not value(connection, "SELECT to_regclass('gridjob_store.alembic_version')"):
        return None
    return value(connection, "SELECT version_num FROM gridjob_store.alembic_version")


def refuse_newer_schema(found: str | None) -> None:
    if found is not None and found not in REVISIONS:
        raise JobError(
            f"The database's schema is version {found}, newer than this gridjob's {HEAD}. "
            "Upgrade gridjob."
        )


def require_current_schema(connection: Connection) -> None:
    found = schema_version(connection)
    refuse_newer_schema(found)
    if found != HEAD:
        has = f"The database's schema is version {found}" if found else "The database has no schema"
        raise JobError(f"{has}, and this gridjob needs version {HEAD}. Run: gridjob migrate")
