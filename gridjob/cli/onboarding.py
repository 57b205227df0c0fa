"""`gridjob init` and `check`."""

import logging
import os
import shlex
import sys
import tomllib
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from gridjob.cli.asking import Asker
from gridjob.cli.context import Config, Json, open_job, option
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
from gridjob.cli.output import print_json, print_table
from gridjob.errors import InputError
from gridjob.importing import summary
from gridjob.importing.checking.findings import Checked
from gridjob.importing.files import ImportOptions
from gridjob.importing.onboarding.from_database import propose_sources, proposed_outages
from gridjob.importing.onboarding.from_files import propose_files
from gridjob.importing.onboarding.proposal import Proposal
from gridjob.importing.onboarding.questions import line_of
from gridjob.settings import USUAL_FILE, Settings, find_settings
from gridjob.settings.files import FileFormat
from gridjob.store.database import Database
from gridjob.wording import counted, printable

log = logging.getLogger(__name__)
commands = typer.Typer()


@commands.command()
def init(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="Files or folders. Default: this folder."),
    ] = None,
    timezone: Annotated[str | None, option("ZONE", "The grid's zone, such as Europe/Rome.")] = None,
    database: Annotated[
        bool, typer.Option("--database", help="Look at the tables in GRIDJOB_DATABASE_URL.")
    ] = False,
    url_variable: Annotated[
        str | None, option("NAME", "Look at the database whose URL this variable holds.")
    ] = None,
    schema: Annotated[
        str | None, option("NAME", "Look at this schema of the database only.")
    ] = None,
    table: Table = None,
    column: Columns = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    date_order: DateOrder = None,
    date_alone: DateAlone = None,
    decimal: Decimal = None,
    output: Annotated[
        Path | None, option("FILE", "Where to write, or - for stdout. Default: gridjob.toml.")
    ] = None,
) -> None:
    """Look at files or a database, and write the settings that it proposes."""
    target = find_settings(output) or USUAL_FILE
    if target.exists():
        raise InputError(f"{target} exists. Remove it, or name another file with --output.")
    ImportOptions(format=given(timezone=timezone)).over(FileFormat())
    format = given(
        columns=grouped("--column", column),
        sheet=sheet,
        encoding=encoding,
        date_order=date_order,
        date_alone=date_alone,
        decimal=decimal,
    )
    steps = ["gridjob migrate", "gridjob check"]
    source = None
    ask = Asker() if sys.stdin.isatty() and sys.stdout.isatty() else None
    if database or url_variable or schema:
        if paths or table or format:
            raise InputError("Give either files and their options, or a database.")
        source = _database(url_variable)
        proposal = propose_sources(source, schema, url_variable, timezone, ask)
    else:
        paths = paths or [Path()]
        proposal = propose_files(paths, ImportOptions(table, format=format), timezone, ask)
        steps.insert(1, shlex.join(["gridjob", "import", *map(str, paths)]))
    if not timezone:
        point = "Set timezone before anything is loaded: times without an offset are read in it."
        proposal.open_points.insert(0, point)
    if str(target) == "-":
        print(proposal.text(), end="")
        return
    try:
        with target.open("x", encoding="utf-8") as file:
            file.write(proposal.text())
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"Cannot write {target}: {error.strerror}.") from None
    for line in (*proposal.found, *(f"To do: {point}" for point in proposal.open_points)):
        print(printable(line))
    for question in proposal.questions:
        lines = (question.text, *map(line_of, question.choices))
        print("TO DO: " + "\n  ".join(map(printable, lines)))
    if proposal.questions:
        print("Until each TO DO in the settings is answered, its input is not read.")
    else:
        _print_understood(proposal, source)
    print(f"Wrote {target}. Read it and correct what is wrong, then run:", *steps, sep="\n  ")


def _print_understood(proposal: Proposal, source: Database | None) -> None:
    settings = Settings.model_validate(tomllib.loads(proposal.text()))
    if source:
        title, outages = "Understood", proposed_outages(source, settings)
    else:
        title = "Understood (of a large file, from its first rows)"
        outages = summary.sampled_outages(proposal.samples)
    if lines := list(summary.understood(outages, settings)):
        print(f"{title}. Check it against what you know:", *lines, sep="\n  ")


def _database(url_variable: str | None) -> Database:
    variable = url_variable or "GRIDJOB_DATABASE_URL"
    if not variable.isidentifier():
        raise InputError("--url-variable takes the name of an environment variable, not a URL.")
    if not (url := os.environ.get(variable)):
        raise InputError(f"Set {variable} to the postgresql:// URL of the database to look at.")
    database = Database(url)
    log.info("Database: %s", database.address.public)
    return database


@commands.command()
def check(as_json: Json = False, config: Config = None) -> None:
    """Check the inputs for what would mislead a forecast. Exits 1 if there is a problem."""
    from gridjob.importing.checking.check import check_inputs

    job = open_job(config)
    checked = check_inputs(job.database, job.settings, datetime.now(UTC))
    if as_json:
        print_json({"ok": checked.ok, **asdict(checked)})
    else:
        _print_checked(checked)
    raise typer.Exit(0 if checked.ok else 1)


def _print_checked(checked: Checked) -> None:
    print_table(
        "Inputs",
        ["input", "rows", "ids", "first", "last", "days known"],
        [
            (
                row.input,
                f"{row.rows:,}",
                f"{row.ids:,}",
                row.first_day,
                row.last_day,
                row.known_days,
            )
            for row in checked.inputs
        ],
    )
    print()
    for finding in checked.findings:
        print(f"{finding.level.capitalize()}, {finding.input}: {finding.message}")
    n_problems = sum(finding.level == "problem" for finding in checked.findings)
    n_warnings = sum(finding.level == "warning" for finding in checked.findings)
    to_read = f" Read the {counted(n_warnings, 'warning')} above." if n_warnings else ""
    print(f"\n{counted(n_problems, 'problem') if n_problems else 'No problems'}.{to_read}")
    if backtest := checked.backtest:
        print(
            f"This backtest has {counted(backtest.faults_to_learn, 'fault')} to start learning "
            f"from, and {backtest.faults_to_judge:,} to be judged by:\n"
            f"  gridjob backfill --from {backtest.first_day} --to {backtest.last_day}"
        )
