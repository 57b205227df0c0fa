"""`gridjob verify` and `gridjob prune`."""

from datetime import datetime
from typing import Annotated

import typer

from gridjob.cli.context import Config, DryRun, day_option, open_job
from gridjob.cli.output import print_table
from gridjob.slots import day_start
from gridjob.store import prune as pruning


def verify(
    run_id: Annotated[int, typer.Argument(metavar="RUN", help="A run_id from run_log.")],
    config: Config = None,
) -> None:
    """Recompute a past run. Exits 0 only if it comes out the same."""
    from gridjob import verify as verifying

    found = verifying.verify(open_job(config), run_id)
    print(f"Run {run_id} ({found.subject}) {'matches' if found.matches else 'does not match'}.")
    for line in found.details:
        print(line)
    raise typer.Exit(0 if found.matches else 1)


def prune(
    before: Annotated[datetime, day_option("--before", "The first day whose results stay.")],
    keep_forecasts: Annotated[
        bool,
        typer.Option("--keep-forecasts", help="Delete only explanations and replaced revisions."),
    ] = False,
    dry_run: DryRun = False,
    config: Config = None,
) -> None:
    """Delete old results for good. Inputs and the newest slot always stay."""
    job = open_job(config)
    moment = day_start(before.date(), job.settings.zone)
    with job.database.transaction() as connection:
        counts = pruning.prune(connection, moment, keep_forecasts=keep_forecasts, dry_run=dry_run)
    if rows := [(table.replace("_", " "), f"{n:,}") for table, n in counts.items() if n]:
        verb = "Would delete" if dry_run else "Deleted"
        print_table(f"{verb} from {job.database.address.public}", ["what", "rows"], rows)
    else:
        print("Nothing to delete.")
