"""Alembic's entry point."""

import sys

from alembic import context

from gridjob.errors import JobError
from gridjob.runtime.project import find_database
from gridjob.settings import find_settings, load_settings
from gridjob.store.migrate import run_migrations

if database := context.config.attributes.get("database"):
    run_migrations(context, database)
else:
    try:
        path = find_settings(None)
        database = find_database(load_settings(path), path)
        print(f"Database: {database.address.public}", file=sys.stderr)
        run_migrations(context, database)
    except JobError as error:
        sys.exit(str(error))
