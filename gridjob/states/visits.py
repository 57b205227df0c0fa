"""Where each feeder stands with the crews, for the work list."""

import polars as pl

from gridjob.settings import Settings
from gridjob.states.clock import ticks, time_column
from gridjob.states.condition import Condition
from gridjob.states.records import Records


def visits_at(condition: Condition, now: int) -> pl.DataFrame:
    """For each of the condition's feeders. A time is null if there is none.

    `last_cleared_at` is the end of the last visit that found nothing or made a repair.
    """
    work = condition.work
    return pl.DataFrame(
        {
            "feeder_id": condition.ids,
            "last_visit_at": time_column(work.latest(work.is_visit, now)),
            "last_cleared_at": time_column(work.cleared_until(work.ends_alarms, now)),
            "defect_found_at": time_column(condition.oldest_defects(now)),
        }
    )


def last_visits(records: Records, settings: Settings) -> pl.DataFrame:
    """The same for each of the records' feeders, in order of id."""
    return visits_at(Condition(records, settings), ticks(records.as_of))
