"""`gridjob plan`."""

import logging
import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridjob.cli.context import Config, Json, open_job, option
from gridjob.cli.newest import COLUMNS, District, Loss, Substation, newest, require
from gridjob.cli.output import print_json, print_rows
from gridjob.errors import InputError
from gridjob.reports.newest_slot import PLANNING_DAYS
from gridjob.settings.planning import MOST_YEARS
from gridjob.store.planning import priorities
from gridjob.store.planning.plans import may_store_plans, save_plan
from gridjob.wording import tagged

if TYPE_CHECKING:
    from gridjob.reports.investment import WordedPlan

log = logging.getLogger(__name__)


def plan(
    budget: Annotated[
        list[float] | None,
        option("AMOUNT", "Spend at most this a year. Repeat it to give each year its own."),
    ] = None,
    years: Annotated[
        int | None, option("N", "Default: one for each budget.", min=1, max=MOST_YEARS)
    ] = None,
    visits: Annotated[int | None, option("N", "At most so many jobs a year.", min=0)] = None,
    by: Annotated[
        Loss | None, typer.Option(help="The loss to remove. Default: the last of these known.")
    ] = None,
    horizon: Annotated[
        int | None, option("DAYS", "Default: the horizon nearest to a year.")
    ] = None,
    district: District = None,
    substation: Substation = None,
    output: Annotated[
        Path | None, option("FILE", "Also write a sheet: .xlsx or .csv.", "--output", "-o")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Leave current_plan alone.")] = False,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Choose the investments that gain the most, and store them as current_plan."""
    for one in budget or ():
        if not 0 <= one < math.inf:
            raise InputError(f"--budget must be an amount of money, not {one}.")
    job, column = open_job(config), COLUMNS[by or "faults"]
    planning, where = job.settings.planning, {"district": district, "substation": substation}
    budgets = budget or planning.budgets[:years]
    if not budgets and visits is None:
        # Only a plan by cost has an end of its own.
        is_priced = planning.has_costs and all(remedy.is_priced for remedy in planning.remedies)
        if not is_priced or by not in (None, "cost"):
            raise InputError("Give --budget, --visits or both.")
        by, column = "cost", COLUMNS["cost"]

    # SciPy is slow to load, and the other commands do without it.
    from gridjob.planning.plan import plan as make_plan
    from gridjob.reports.investment import WordedPlan, read_grid

    with job.database.snapshot() as connection:
        slot, days = newest(connection, job.settings, horizon, PLANNING_DAYS)
        # A price per fault is enough to plan by cost.
        needed = COLUMNS["faults"] if by == "cost" and planning.cost_per_fault else column
        first = priorities(connection, planning, days, by=needed, limit=1, **where)
        require(connection, slot, first, needed, where)
        grid, may_store = read_grid(connection, slot, days), may_store_plans(connection)
    made = make_plan(
        grid, planning, budgets=budgets, years=years, visits=visits, by=by and column, **where
    )
    area = ", ".join(f"{kind} {name}" for kind, name in where.items() if name is not None)
    worded = WordedPlan(made, slot, visits, area or WordedPlan.area)
    if output:
        from gridjob.reports.plan_sheet import write_plan  # loads XlsxWriter

        write_plan(output, worded)
        log.info("Wrote the plan to %s.", output)
    if may_store and not dry_run:
        with job.database.transaction() as connection:
            save_plan(
                connection,
                [asdict(visit) for visit in made.visits],
                as_of=slot.as_of,
                currency=planning.currency,
                assumptions=worded.assumptions,
            )
        log.info("Stored as current_plan.")
    elif not dry_run:
        log.info("This role only reads, so current_plan is unchanged.")
    if as_json:
        heading = {"as_of": slot.as_of, "is_stale": slot.is_stale, "horizon_days": days}
        print_json(heading | {"currency": planning.currency} | asdict(made))
    else:
        _print_plan(worded)


def _print_plan(worded: "WordedPlan") -> None:
    tables = {
        tagged(worded.title, worded.slot.tags): worded.jobs,
        "By year": worded.years,
        "By remedy": worded.totals("remedy"),
        "By district": worded.totals("district"),
        "Benefit against budget": worded.curve,
        tagged("In all", worded.slot.tags): [
            {"result": words} for words in (*worded.summary, worded.question)
        ],
        "This rests on your settings": [{"assumption": words} for words in worded.assumptions],
    }
    for title, rows in tables.items():
        if rows:
            print_rows(title, rows)
            print()
