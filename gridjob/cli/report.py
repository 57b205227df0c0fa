"""`gridjob report` and `gridjob export`."""

from pathlib import Path
from typing import Annotated

import typer

from gridjob.cli.context import Config, open_job
from gridjob.reports.export import Selection, export_ranking
from gridjob.reports.labels import settings_change
from gridjob.wording import counted

commands = typer.Typer()

Output = Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write.")]


@commands.command()
def report(output: Output, config: Config = None) -> None:
    """Write the newest forecasts and their record as one self-contained HTML file."""
    # matplotlib is slow to load, and the other commands do without it.
    from gridjob.reports.page import write_report

    job = open_job(config)
    contents = write_report(job.database, job.settings, output)
    print(f"Wrote {output}")
    for change in contents.grid["settings_changes"]:
        print(settings_change(change, contents.slot.settings.zone))


@commands.command()
def export(
    output: Output,
    horizon: Annotated[
        list[int] | None, typer.Option(metavar="DAYS", help="Only this horizon. May be repeated.")
    ] = None,
    district: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this district. May be repeated.")
    ] = None,
    substation: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only this substation. May be repeated."),
    ] = None,
    top: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Only the N riskiest of each horizon.")
    ] = None,
    config: Config = None,
) -> None:
    """Write the current ranking to a .csv, .xlsx, .parquet or .geojson file."""
    job = open_job(config)
    selection = Selection(horizon or (), district or (), substation or (), top)
    n_rows = export_ranking(job.database, job.settings, output, selection)
    print(f"Wrote {counted(n_rows, 'row')} to {output}")
