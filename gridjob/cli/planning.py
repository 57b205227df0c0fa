"""`gridjob top`, `explain` and `whatif`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from gridjob.cli import planning_text
from gridjob.cli.context import Config, Json, open_job
from gridjob.cli.file_options import (
    Columns,
    DateAlone,
    DateOrder,
    Decimal,
    Encoding,
    Sheet,
    Table,
    given,
    grouped,
)
from gridjob.cli.newest import (
    COLUMNS,
    District,
    Horizon,
    Limit,
    Ranking,
    Substation,
    newest,
    require,
)
from gridjob.cli.output import print_json
from gridjob.cli.unpublished_text import print_now, print_what_if
from gridjob.importing.files import ImportOptions
from gridjob.importing.given_files import read_given
from gridjob.reports.newest_slot import USUAL_DAYS
from gridjob.store.planning import feeder_names, priorities
from gridjob.store.report_rows import feeder_answers

log = logging.getLogger(__name__)
commands = typer.Typer()


@commands.command()
def top(
    by: Annotated[
        Ranking, typer.Option(help="Rank by this, or by expected faults, customer-minutes or cost.")
    ] = "probability",
    horizon: Horizon = None,
    district: District = None,
    substation: Substation = None,
    limit: Limit = 20,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """List the feeders that come first."""
    job, column = open_job(config), COLUMNS[by]
    where = {"district": district, "substation": substation}
    with job.database.snapshot() as connection:
        slot, days = newest(connection, job.settings, horizon, USUAL_DAYS)
        rows = priorities(connection, job.settings.planning, days, by=column, limit=limit, **where)
        require(connection, slot, rows, column, where)
    if as_json:
        print_json([row._asdict() for row in rows])
    else:
        planning_text.print_top(slot, rows, column)


@commands.command()
def explain(
    feeder: Annotated[str, typer.Argument(help="The feeder's id.")],
    now: Annotated[
        bool, typer.Option("--now", help="From everything known at this moment. Stores nothing.")
    ] = False,
    horizon: Horizon = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Say why one feeder's forecast is what it is."""
    job = open_job(config)
    with job.database.snapshot() as connection:
        slot, days = newest(connection, job.settings, horizon, USUAL_DAYS)
        rows = priorities(connection, job.settings.planning, days, feeder_id=feeder)
        # A feeder may have entered service since the slot.
        if not (now and feeder in feeder_names(connection, "feeder_id")):
            require(connection, slot, rows, "probability", {"feeder_id": feeder})
        answers = {} if now else feeder_answers(connection, feeder, slot.as_of, days)
    if now:
        from gridjob.steps.now import explain_now  # loads the model's libraries

        answer = explain_now(job, slot, feeder, days)
        if as_json:
            print_json(answer)
        else:
            print_now(slot, answer)
    elif as_json:
        parts = {name: [row._asdict() for row in part] for name, part in answers.items()}
        print_json(rows[0]._asdict() | parts)
    else:
        planning_text.print_explanation(slot, rows[0], answers)


@commands.command()
def whatif(
    paths: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Files or folders that import reads.")
    ],
    horizon: Horizon = None,
    limit: Limit = 10,
    as_json: Json = False,
    table: Table = None,
    column: Columns = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    date_order: DateOrder = None,
    date_alone: DateAlone = None,
    decimal: Decimal = None,
    config: Config = None,
) -> None:
    """Show what would move with these rows laid over the inputs. Nothing is stored."""
    format = given(
        columns=grouped("--column", column),
        sheet=sheet,
        encoding=encoding,
        date_order=date_order,
        date_alone=date_alone,
        decimal=decimal,
    )
    job = open_job(config)
    with job.database.snapshot() as connection:
        slot, days = newest(connection, job.settings, horizon, USUAL_DAYS)
    files = read_given(job.database, job.settings, paths, ImportOptions(table, format=format))
    for warning in files.warnings:
        log.warning("Warning: %s", warning)

    from gridjob.steps.whatif import what_if  # loads the model's libraries

    answer = what_if(job, slot, files, days)
    if as_json:
        print_json(answer)
    else:
        print_what_if(slot, answer, limit)
