"""`gridjob top`, `explain` and `whatif`."""

import json
import logging
from datetime import datetime
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from gridjob.cli import planning_text
from gridjob.cli.context import Config, Json, open_job
from gridjob.cli.importing import (
    Columns,
    DateOrder,
    Decimal,
    Encoding,
    Sheet,
    Table,
    given,
    grouped,
)
from gridjob.cli.unpublished_text import print_now, print_what_if
from gridjob.errors import InputError
from gridjob.importing.files import ImportOptions
from gridjob.importing.overlay import read_given
from gridjob.reports.newest_slot import USUAL_DAYS, NewestSlot, read_newest_slot
from gridjob.settings import Settings
from gridjob.store.database import Connection
from gridjob.store.planning import feeder_names, priorities
from gridjob.store.report_rows import feeder_answers
from gridjob.wording import listed

log = logging.getLogger(__name__)
commands = typer.Typer()

Loss = Literal["faults", "minutes", "cost"]
Ranking = Literal["probability", Loss]
COLUMNS: dict[str, Any] = {
    "probability": "probability",
    "faults": "expected_faults",
    "minutes": "expected_customer_minutes",
    "cost": "expected_cost",
}

District = Annotated[str | None, typer.Option(metavar="NAME", help="Only this district.")]
Substation = Annotated[str | None, typer.Option(metavar="NAME", help="Only this substation.")]
Limit = Annotated[int, typer.Option("--limit", "-n", min=1, max=10**9, help="How many.")]
Horizon = Annotated[
    int | None, typer.Option(metavar="DAYS", help="Default: the horizon nearest to 30 days.")
]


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
    decimal: Decimal = None,
    config: Config = None,
) -> None:
    """Show what would move with these rows laid over the inputs. Nothing is stored."""
    format = given(
        columns=grouped("--column", column),
        sheet=sheet,
        encoding=encoding,
        date_order=date_order,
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


def newest(
    connection: Connection, settings: Settings, horizon: int | None, usual: int
) -> tuple[NewestSlot, int]:
    """The newest slot, and the horizon to show."""
    slot = read_newest_slot(connection, settings)
    if horizon is not None and horizon not in slot.horizons:
        known = ", ".join(map(str, slot.horizons))
        raise InputError(f"The newest slot has no horizon of {horizon} days. It has {known}.")
    if slot.is_stale:
        log.warning("The newest slot is stale. See `gridjob status`.")
    return slot, horizon or slot.nearest_horizon(usual)


def require(
    connection: Connection, slot: NewestSlot, rows: list[Any], column: str, where: dict[Any, Any]
) -> None:
    """Say why there are no rows, or why even the first has nothing to be ranked by."""
    if not rows:
        named = {kind: name for kind, name in where.items() if name is not None}
        for kind, name in named.items():
            known = feeder_names(connection, kind)
            if name not in known:
                near = get_close_matches(name, known) or known
                hint = f"Try one like {listed(near, 10)}." if near else "None has one."
                raise InputError(f"No feeder has the {kind} {name!r}. {hint}")
        wanted = " and ".join(f"the {kind} {name!r}" for kind, name in named.items())
        raise InputError(f"No feeder with {wanted} is in service in the newest slot.")
    if column == "expected_cost" and not slot.settings.planning.has_costs:
        raise InputError(
            "No cost is set. Add cost_per_fault, cost_per_customer_out or "
            "cost_per_customer_minute under [planning] in the settings file."
        )
    if getattr(rows[0], column) is None:
        raise InputError(f"{column} is unknown: {rows[0].loss_unknown_because}.")


def print_json(document: object) -> None:
    print(json.dumps(document, default=datetime.isoformat, indent=2))
