"""What commands share: the --config option, and opening the project that it names.

A command imports what loads numba, SciPy, scikit-learn, matplotlib or Alembic inside its
function, so that the other commands start quickly.
"""

import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from gridjob.cli.progress import progress_bar
from gridjob.errors import JobError
from gridjob.runtime.job import Job
from gridjob.runtime.project import configured_url, find_database
from gridjob.settings import find_settings, load_settings
from gridjob.store.version import require_current_schema

log = logging.getLogger(__name__)

Config = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="The settings file. Default: GRIDJOB_CONFIG, else ./gridjob.toml."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what would be done.")]
Workers = Annotated[
    int, typer.Option(min=1, max=256, metavar="N", help="Work on this many local processes.")
]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Work on this Dask scheduler's workers.")
]


def option(metavar: str, meaning: str, *flags: str, **limits: Any) -> Any:
    return typer.Option(*flags, metavar=metavar, help=meaning, **limits)


def day_option(flag: str, meaning: str) -> Any:
    return typer.Option(flag, formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help=meaning)


def open_job(config: Path | None, *, migrated: bool = True, quiet: bool = False) -> Job:
    """Load the settings, say which database is used, and check its schema's version."""
    path = find_settings(config)
    settings = load_settings(path)
    database = find_database(settings, path)
    if not quiet:
        kind = "Database" if configured_url() else "Private database"
        log.info("%s: %s", kind, database.address.public)
    job = Job(database, settings, progress_bar)
    if migrated:
        with job.deadline.enforced(settings.operations.deadline), database.snapshot() as connection:
            require_current_schema(connection)
    return job


@contextmanager
def working(config: Path | None, *, quiet: bool = False) -> Iterator[Job]:
    """A job for unattended work: each step has a deadline, and SIGTERM stops it as Ctrl-C does."""
    job = open_job(config, quiet=quiet)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with job.deadline.enforced(job.settings.operations.deadline), job.connected() as job:
            yield job
    except KeyboardInterrupt:
        raise JobError("Stopped. What is published is whole; run again to resume.") from None
