"""What the commands that read the newest slot share: their options, and why there is no answer."""

import logging
from difflib import get_close_matches
from typing import Annotated, Any, Literal

import typer

from gridjob.cli.context import option
from gridjob.errors import InputError
from gridjob.reports.newest_slot import NewestSlot, read_newest_slot
from gridjob.settings import Settings
from gridjob.store.database import Connection
from gridjob.store.planning import feeder_names
from gridjob.wording import listed

log = logging.getLogger(__name__)

Loss = Literal["faults", "minutes", "cost"]
Ranking = Literal["probability", Loss]
COLUMNS: dict[str, Any] = {
    "probability": "probability",
    "faults": "expected_faults",
    "minutes": "expected_customer_minutes",
    "cost": "expected_cost",
}

District = Annotated[str | None, option("NAME", "Only this district.")]
Substation = Annotated[str | None, option("NAME", "Only this substation.")]
Limit = Annotated[int, typer.Option("--limit", "-n", min=1, max=10**9, help="How many.")]
Horizon = Annotated[int | None, option("DAYS", "Default: the horizon nearest to 30 days.")]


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
