"""Where each feeder stands with the crews, for the work list."""

import polars as pl

from gridjob.settings import Settings
from gridjob.states.clock import EARLIEST, ticks
from gridjob.states.condition import Condition
from gridjob.states.records import Records


def last_visits(records: Records, settings: Settings) -> pl.DataFrame:
    """For each of the records' feeders, in order of id. A time is null if there is none.

    `last_cleared_at` is the end of the last visit that found nothing or made a repair.
    """
    condition, now = Condition(records, settings), ticks(records.as_of)
    work = condition.work
    found = condition.open_defects(now).group_by("feeder_id")
    times = (
        pl.Series("last_visit_at", work.latest(work.is_visit, now)),
        pl.Series("last_cleared_at", work.cleared_until(work.ends_alarms, now)),
    )
    return (
        condition.ids.to_frame()
        .with_columns(
            column.replace(EARLIEST, None).cast(pl.Datetime("us", "UTC")) for column in times
        )
        .join(found.agg(defect_found_at=pl.min("inspected_at")), "feeder_id", "left")
        .sort("feeder_id")
    )
