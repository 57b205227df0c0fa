"""`gridjob report`."""

from pathlib import Path
from typing import Annotated

import typer

from gridjob.cli.context import Config, open_job

commands = typer.Typer()


@commands.command()
def report(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write.")],
    config: Config = None,
) -> None:
    """Write the newest forecasts and their record as one self-contained HTML file."""
    from gridjob.reports.page import write_report

    job = open_job(config)
    write_report(job.database, job.settings, output)
    print(f"Wrote {output}")
