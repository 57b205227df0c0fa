"""`gridjob outlook`."""

from typing import Any

from gridjob.cli.context import Config, Json, open_job
from gridjob.cli.newest import (
    District,
    newest,
    require,
)
from gridjob.cli.output import print_json, print_rows
from gridjob.cli.planning_text import as_of
from gridjob.errors import JobError
from gridjob.reports import outlook as words
from gridjob.reports.labels import likely
from gridjob.reports.newest_slot import USUAL_DAYS, NewestSlot
from gridjob.runtime.job import Job
from gridjob.store.outlook import BAD_DAY, days_of_slot
from gridjob.wording import amount


def outlook(district: District = None, as_json: Json = False, config: Config = None) -> None:
    """Show the faults to expect on each of the next seven days."""
    show_outlook(open_job(config), district, as_json)


def show_outlook(job: Job, district: str | None = None, as_json: bool = False) -> None:
    with job.database.snapshot() as connection:
        slot, _ = newest(connection, job.settings, None, USUAL_DAYS)
        rows = days_of_slot(connection, slot.as_of)
        if not rows:
            raise JobError("The newest slot has no outlook. The next one will: `gridjob run`.")
        rows = [row for row in rows if district in (None, row.district)]
        require(connection, slot, rows, "expected_faults", {"district": district})
    if as_json:
        print_json([row._asdict() for row in rows])
    else:
        _print_days(slot, rows, district)


def _print_days(slot: NewestSlot, rows: list[Any], district: str | None) -> None:
    own = [row for row in rows if row.district == district]
    print_rows(
        f"{words.area_name(district)}: faults to expect, {as_of(slot)}",
        [
            {
                "day": words.day_name(row.day),
                "expected": amount(row.expected_faults),
                "likely": likely(row),
                "usual": amount(row.usual_faults),
                "warning": "bad day" if row.is_bad_day else None,
            }
            for row in own
        ],
    )
    districts: dict[str, dict[str, str]] = {}
    for row in rows:
        if row.district != district:
            first = {"district": words.area_name(row.district)}
            cell = amount(row.expected_faults) + " bad" * row.is_bad_day
            districts.setdefault(row.district, first)[words.day_name(row.day)] = cell
    if districts:
        print()
        print_rows("Expected faults by district", list(districts.values()))
    if words.bad_days(rows):
        print(f"\nA bad day is one forecast to have {BAD_DAY}.")
    if note := words.weather_note(own):
        print(f"\n{note}")
