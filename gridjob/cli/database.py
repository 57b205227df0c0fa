"""`gridjob migrate` and `gridjob db`."""

import logging
import os
import shutil
from typing import Annotated

import typer
from psycopg.conninfo import conninfo_to_dict

from gridjob.cli.context import Config, open_job
from gridjob.runtime.cluster import find_binaries
from gridjob.runtime.project import configured_url, private_cluster
from gridjob.settings import find_settings
from gridjob.store.version import HEAD

log = logging.getLogger(__name__)
db = typer.Typer(help="Reach the database, or stop the private one.", no_args_is_help=True)


def migrate(config: Config = None) -> None:
    """Create or upgrade the schemas."""
    from gridjob.store import migrate as migrations

    migrations.migrate(open_job(config, migrated=False).database)
    print(f"The schema is at version {HEAD}.")


@db.command()
def url(config: Config = None) -> None:
    """Print the database's host, port, user and name, as a URL."""
    print(open_job(config, migrated=False).database.address.public)


@db.command(context_settings={"ignore_unknown_options": True})
def shell(
    arguments: Annotated[list[str] | None, typer.Argument(help="Passed on to psql.")] = None,
    config: Config = None,
) -> None:
    """Open psql on the database."""

    address = open_job(config, migrated=False).database.address
    # Other users can read a command's arguments, but not its environment.
    if password := conninfo_to_dict(address.url).get("password"):
        os.environ["PGPASSWORD"] = str(password)
    psql = shutil.which("psql") or find_binaries() / "psql"
    os.execv(psql, [str(psql), "--dbname", address.without_secrets, *(arguments or ())])


@db.command()
def stop(config: Config = None) -> None:
    """Stop the private cluster. The next command that needs it starts it again."""
    cluster = private_cluster(find_settings(config))
    log.info("Private database: %s", cluster.home)
    if configured_url():
        log.info("The server in GRIDJOB_DATABASE_URL is left running.")
    print("Stopped the private database." if cluster.stop() else "No private database is running.")
