"""The `gridjob` command."""

import atexit
import gc
import logging
import os
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from gridjob.cli import (
    compare,
    database,
    demo,
    importing,
    models,
    onboarding,
    outlook,
    plan,
    planning,
    reliability,
    report,
    scheduled,
    simulate,
    status,
    upkeep,
    work,
)
from gridjob.cli.context import Config
from gridjob.errors import JobError
from gridjob.runtime.logs import describe_failure, start_logging

log = logging.getLogger(__name__)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    # Typer's tracebacks can print local variables, and one of those is the database URL.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"gridjob {version('gridjob')}")
        raise typer.Exit


@app.callback()
def options(
    config: Config = None,
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Calibrated per-feeder fault probabilities, from PostgreSQL to PostgreSQL."""
    if config:
        os.environ["GRIDJOB_CONFIG"] = str(config)


app.command()(demo.demo)
app.command()(database.migrate)
app.command("import")(importing.import_files)
app.command()(scheduled.run)
app.command()(scheduled.serve)
app.command()(scheduled.backfill)
app.command()(status.status)
app.command()(outlook.outlook)
app.command()(work.work)
app.command()(plan.plan)
app.add_typer(planning.commands)
app.command()(reliability.reliability)
app.add_typer(report.commands)
app.add_typer(onboarding.commands)
app.add_typer(compare.commands)
app.command()(models.train)
app.add_typer(models.models, name="models")
app.command()(upkeep.verify)
app.command()(upkeep.prune)
app.command()(simulate.simulate)
app.add_typer(database.db, name="db")


def main() -> None:
    # Collecting garbage on the way out would take a quarter of a quick command's time.
    atexit.register(gc.freeze)
    start_logging()
    # A name that the locale cannot spell must not fail a command whose work is done.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="gridjob")
    except Exception as error:
        log.debug("Where it failed:", exc_info=True)
        log.error("Error: %s", describe_failure(error))
        sys.exit(error.exit_code if isinstance(error, JobError) else 1)
