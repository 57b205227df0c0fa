"""`gridjob top`, `explain` and `plan`."""

import json
import logging
import math
from dataclasses import asdict
from datetime import datetime
from difflib import get_close_matches
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gridjob.cli import planning_text
from gridjob.cli.context import Config, Json, open_job
from gridjob.errors import InputError, JobError

if TYPE_CHECKING:
    from gridjob.runtime.job import Job
    from gridjob.store.database import Connection

log = logging.getLogger(__name__)
commands = typer.Typer()


class Loss(StrEnum):
    faults = "faults"
    minutes = "minutes"
    cost = "cost"


class Ranking(StrEnum):
    probability = "probability"
    faults = "faults"
    minutes = "minutes"
    cost = "cost"


_COLUMNS: dict[str, Any] = {
    "probability": "probability",
    "faults": "expected_faults",
    "minutes": "expected_customer_minutes",
    "cost": "expected_cost",
}
_USUAL_DAYS, _PLANNING_DAYS = 30, 365

District = Annotated[str | None, typer.Option(metavar="NAME", help="Only this district.")]
Substation = Annotated[str | None, typer.Option(metavar="NAME", help="Only this substation.")]
Horizon = Annotated[
    int | None, typer.Option(metavar="DAYS", help="Default: the horizon nearest to 30 days.")
]


@commands.command()
def top(
    by: Annotated[
        Ranking, typer.Option(help="Rank by this, or by expected faults, customer-minutes or cost.")
    ] = Ranking.probability,
    horizon: Horizon = None,
    district: District = None,
    substation: Substation = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=10**9, help="How many.")] = 20,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """List the feeders that come first."""
    from gridjob.store.planning import priorities

    job, column = open_job(config), _COLUMNS[by]
    where = {"district": district, "substation": substation}
    with job.database.snapshot() as connection:
        slot, days = _newest(job, connection, horizon, _USUAL_DAYS)
        rows = priorities(connection, job.settings.planning, days, by=column, limit=limit, **where)
        _require(job, connection, rows, column, where)
    if as_json:
        _print_json([row._asdict() for row in rows])
    else:
        planning_text.print_top(job, slot, rows, column)


@commands.command()
def explain(
    feeder: Annotated[str, typer.Argument(help="The feeder's id.")],
    horizon: Horizon = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Say why one feeder's forecast is what it is."""
    from gridjob.store.feeder_answers import feeder_answers
    from gridjob.store.planning import priorities

    job = open_job(config)
    with job.database.snapshot() as connection:
        slot, days = _newest(job, connection, horizon, _USUAL_DAYS)
        rows = priorities(connection, job.settings.planning, days, feeder_id=feeder)
        _require(job, connection, rows, "probability", {"feeder_id": feeder})
        answers = feeder_answers(connection, feeder, slot.as_of, days)
    if as_json:
        parts = {name: [row._asdict() for row in part] for name, part in answers.items()}
        _print_json(rows[0]._asdict() | parts)
    else:
        planning_text.print_explanation(job, slot, rows[0], answers)


@commands.command()
def plan(
    budget: Annotated[float | None, typer.Option(min=0, help="Spend at most this.")] = None,
    visits: Annotated[int | None, typer.Option(min=0, help="Visit at most so many.")] = None,
    by: Annotated[
        Loss | None, typer.Option(help="The loss to remove. Default: the last of these known.")
    ] = None,
    horizon: Annotated[
        int | None, typer.Option(metavar="DAYS", help="Default: the horizon nearest to a year.")
    ] = None,
    district: District = None,
    substation: Substation = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Choose the work that removes the most expected loss."""
    from gridjob.store.planning import priorities, stakes

    if budget is None and visits is None:
        raise InputError("Give --budget, --visits or both.")
    if budget is not None and not math.isfinite(budget):
        raise InputError(f"--budget must be an amount of money, not {budget}.")
    job, column = open_job(config), _COLUMNS[by or "faults"]
    planning, where = job.settings.planning, {"district": district, "substation": substation}
    with job.database.snapshot() as connection:
        slot, days = _newest(job, connection, horizon, _PLANNING_DAYS)
        first = priorities(connection, planning, days, by=column, limit=1, **where)
        _require(job, connection, first, column, where)
        rows = stakes(connection, planning, days, **where)

    from gridjob.planning.plan import plan as make_plan

    made = make_plan(rows, planning, budget=budget, visits=visits, by=by and column)
    if as_json:
        heading = {"as_of": slot.as_of, "is_stale": slot.is_stale, "horizon_days": days}
        _print_json(heading | {"currency": planning.currency} | asdict(made))
    else:
        planning_text.print_plan(job, slot, days, made)


def _newest(job: "Job", connection: "Connection", horizon: int | None, usual: int) -> Any:
    """The newest slot, and the horizon to show."""
    from gridjob.store.planning import newest_slot

    slot = newest_slot(connection)
    if slot is None:
        raise JobError("No forecast is published yet. Run `gridjob run` first.")
    if horizon is not None and horizon not in slot.horizons:
        known = ", ".join(map(str, slot.horizons))
        raise InputError(f"The newest slot has no horizon of {horizon} days. It has {known}.")
    if slot.is_stale:
        log.warning("The newest slot, %s, is stale. See `gridjob status`.", job.local(slot.as_of))
    return slot, horizon or min(slot.horizons, key=lambda days: abs(math.log(days / usual)))


def _require(
    job: "Job", connection: "Connection", rows: list[Any], column: str, where: dict[Any, Any]
) -> None:
    """Say why there are no rows, or why even the first has nothing to be ranked by."""
    from gridjob.store.planning import feeder_names

    if not rows:
        given = {kind: name for kind, name in where.items() if name is not None}
        for kind, name in given.items():
            known = feeder_names(connection, kind)
            if name not in known:
                near = get_close_matches(name, known) or known[:10]
                hint = f"Try one like {', '.join(map(repr, near))}." if near else "None has one."
                raise InputError(f"No feeder has the {kind} {name!r}. {hint}")
        wanted = " and ".join(f"the {kind} {name!r}" for kind, name in given.items())
        raise InputError(f"No feeder with {wanted} is in service in the newest slot.")
    if column == "expected_cost" and not job.settings.planning.has_costs:
        raise InputError(
            "No cost is set. Add cost_per_fault, cost_per_customer_out or "
            "cost_per_customer_minute under [planning] in the settings file."
        )
    if getattr(rows[0], column) is None:
        raise InputError(f"{column} is unknown: {rows[0].loss_unknown_because}.")


def _print_json(document: object) -> None:
    print(json.dumps(document, default=datetime.isoformat, indent=2))
