"""Creating and upgrading the schemas, for `gridjob migrate` and for Alembic's own command."""

from typing import Any

import psycopg
from alembic import command
from alembic.config import Config
from alembic.runtime.environment import EnvironmentContext

from gridjob.errors import JobError
from gridjob.store.database import Connection, Database, lock, value
from gridjob.store.definitions import declared_tables, declared_views
from gridjob.store.version import HEAD, MIGRATIONS, refuse_newer_schema, schema_version

OLDEST_POSTGRESQL = 14
# Planners queue up behind a migration that waits for a lock, so it must not wait long.
LOCK_WAIT_SECONDS = 15
SCHEMAS = ("grid", "gridjob", "gridjob_store")


def migrate(database: Database) -> None:
    command.upgrade(alembic_config(database), "head")


def alembic_config(database: Database) -> Config:
    config = Config(attributes={"database": database})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def run_migrations(context: EnvironmentContext, database: Database) -> None:
    """Do what Alembic was asked, and renew the views, in one transaction."""
    try:
        with database.transaction() as connection:
            before = _prepare(connection)
            context.configure(
                connection.core,
                target_metadata=declared_tables(),
                version_table_schema="gridjob_store",
                include_schemas=True,
                include_name=lambda name, kind, _: kind != "schema" or name in SCHEMAS,
                include_object=_is_ours,
            )
            context.run_migrations()
            if before != HEAD == schema_version(connection):
                create_views(connection)
    except psycopg.errors.LockNotAvailable:
        raise JobError(
            f"Nothing was migrated: another transaction held a lock for {LOCK_WAIT_SECONDS} s. "
            "Find it in pg_stat_activity or wait for it to end, then migrate again."
        ) from None


def _prepare(connection: Connection) -> str | None:
    """Take the lock, make the schemas, and return the version found."""
    if connection.info.server_version < OLDEST_POSTGRESQL * 10_000:
        raise JobError(f"gridjob needs PostgreSQL {OLDEST_POSTGRESQL} or newer.")
    lock(connection, "migrate")
    connection.execute(f"SET LOCAL lock_timeout = '{LOCK_WAIT_SECONDS}s'")
    for name in SCHEMAS:
        # IF NOT EXISTS would ask for the right to create schemas even where they exist.
        if not value(connection, "SELECT to_regnamespace(%s)", [name]):
            connection.execute(f"CREATE SCHEMA {name}")
    found = schema_version(connection)
    refuse_newer_schema(found)
    return found


def _is_ours(item: Any, _name: Any, _kind: Any, reflected: bool, declared: Any) -> bool:
    """Users add tables, columns and indexes to schema grid; no migration may drop them."""
    is_users = reflected and declared is None and getattr(item, "table", item).schema == "grid"
    return not is_users


def create_views(connection: Connection) -> None:
    for view in declared_views():
        view.create(connection)
