"""What commands share: the --config option, and opening the project that it names.

Command modules import the rest of gridjob inside their functions, so that --help is quick.
"""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridjob.cli.logs import progress_bar

if TYPE_CHECKING:
    from gridjob.jobs.job import Job

log = logging.getLogger(__name__)

Config = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="The settings file. Default: GRIDJOB_CONFIG, else ./gridjob.toml."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Workers = Annotated[
    int, typer.Option(min=1, max=256, metavar="N", help="Work on this many local processes.")
]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Work on this Dask scheduler's workers.")
]


def open_job(config: Path | None, *, migrated: bool = True, quiet: bool = False) -> "Job":
    """Load the settings, say which database is used, and check its schema's version."""
    from gridjob.jobs.job import Job
    from gridjob.settings import find_settings, load_settings
    from gridjob.store.project import configured_url, find_database
    from gridjob.store.version import require_current_schema

    path = find_settings(config)
    settings = load_settings(path)
    database = find_database(path)
    if not quiet:
        kind = "Database" if configured_url() else "Private database"
        log.info("%s: %s", kind, database.address.public)
    if migrated:
        with database.snapshot() as connection:
            require_current_schema(connection)
    return Job(database, settings, progress_bar)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
