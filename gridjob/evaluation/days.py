"""The faults that each local day turned out to have, by which the daily outlook is judged."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from gridjob.inputs import FAULT, FEEDER
from gridjob.settings import Settings
from gridjob.slots import day_start
from gridjob.states.clock import column_ticks, ticks
from gridjob.states.faults import counted_faults
from gridjob.states.health import coverage
from gridjob.states.records import Records


def observed_days(records: Records, since: datetime, settings: Settings) -> pl.DataFrame:
    """day, area_kind, area and faults, for the settled days that the fault feed covered whole.

    The grid's count is unknown while any district's is.
    """
    zone = settings.zone
    first = since.astimezone(zone).date()
    settled = (records.as_of - settings.evaluation.settle_for).astimezone(zone).date()
    days = [first + timedelta(days=n) for n in range(max((settled - first).days, 0) + 1)]
    edges = np.array([ticks(day_start(day, zone)) for day in days])
    feeders = records.tables[FEEDER.name].sort("feeder_id").with_row_index("place")
    feeders = feeders.select("place", "feeder_id", pl.col("district").fill_null(""))
    faults = counted_faults(records, settings).filter("starts_fault")
    covered = coverage(records, FAULT, settings)
    # Feeders that share a coverage area share their unknown time, so one speaks for them all.
    feeders = feeders.with_columns(covered_as=covered.areas if len(covered.areas) else pl.lit(""))
    areas = [("grid", "", feeders)]
    areas += [("district", name, own) for (name,), own in feeders.group_by("district")]
    frames = []
    for kind, name, own in areas:
        times = column_ticks(faults.join(own, "feeder_id", "semi")["occurred_at"].sort())
        known = [
            covered.knows(np.full(len(edges) - 1, place), edges[:-1], edges[1:])
            for place in own.unique("covered_as")["place"]
        ]
        rows = pl.DataFrame(
            {
                "day": pl.Series(days[:-1], dtype=pl.Date),
                "faults": np.diff(times.searchsorted(edges)),
            }
        )
        rows = rows.with_columns(area_kind=pl.lit(kind), area=pl.lit(name))
        frames.append(rows.filter(np.all(known, axis=0)))
    return pl.concat(frames)
