"""`gridjob work`."""

import logging
from pathlib import Path
from typing import Annotated, Any

from gridjob.cli.context import Config, Json, open_job, option
from gridjob.cli.newest import (
    District,
    Limit,
    newest,
    require,
)
from gridjob.cli.output import print_json, print_rows
from gridjob.cli.planning_text import as_of
from gridjob.errors import JobError
from gridjob.reports.crews import found
from gridjob.reports.newest_slot import USUAL_DAYS, NewestSlot
from gridjob.store.planning.work import current_list, find_rates
from gridjob.wording import amount, counted, day

log = logging.getLogger(__name__)


def work(
    limit: Limit = 20,
    district: District = None,
    output: Annotated[
        Path | None, option("FILE", "Write a sheet for crews: .xlsx or .csv.", "--output", "-o")
    ] = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """List the feeders where a visit now prevents most."""
    job = open_job(config)
    with job.database.snapshot() as connection:
        slot, _ = newest(connection, job.settings, None, USUAL_DAYS)
        rows = current_list(connection, job.settings.planning, limit, district)
        if not rows and not current_list(connection, job.settings.planning, 1, None):
            raise JobError("The newest slot has no work list. The next one will: `gridjob run`.")
        require(connection, slot, rows, "avoidable_faults", {"district": district})
        rates = find_rates(connection)
    if output:
        from gridjob.reports.work_sheet import write_sheet  # loads XlsxWriter

        write_sheet(output, rows, slot)
        log.info(
            "Wrote %s to %s. Once crews have filled in inspected_at and outcome: gridjob import %s",
            *(counted(len(rows), "feeder"), output, output),
        )
    if as_json:
        print_json([row._asdict() for row in rows])
    elif not output:
        _print_list(slot, rows, rates)


def _print_list(slot: NewestSlot, rows: list[Any], rates: list[Any]) -> None:
    print_rows(
        f"Where a visit prevents most, {as_of(slot)}",
        [
            {
                "#": row.rank,
                "feeder": row.feeder_id,
                "district": row.district,
                "avoidable faults": amount(row.avoidable_faults),
                row.currency or "cost": amount(row.avoidable_cost),
                "action": row.action,
                "why": row.reason,
                "last visit": row.last_visit_at and day(row.last_visit_at, slot.settings.zone),
            }
            for row in rows
        ],
    )
    if rates:
        print(f"\n{found(rates)}")
