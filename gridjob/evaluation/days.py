"""The faults that each local day turned out to have, by which the daily outlook is judged."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from gridjob.inputs import FAULT, FEEDER
from gridjob.settings import Settings
from gridjob.slots import day_start
from gridjob.states.clock import column_ticks, ticks
from gridjob.states.columns import places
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
    feeders = records.tables[FEEDER.name].sort("feeder_id")
    district = feeders["district"].fill_null("")
    names = district.unique().sort()
    of_feeder = places(district, names)

    faults = counted_faults(records, settings).filter("starts_fault")
    of_fault = of_feeder[places(faults["feeder_id"], feeders["feeder_id"])]
    counts = np.zeros((len(names), len(edges) + 1), np.int64)
    np.add.at(
        counts, (of_fault, edges.searchsorted(column_ticks(faults["occurred_at"]), "right")), 1
    )
    counts = counts[:, 1:-1]

    covered = coverage(records, FAULT, settings)
    known = np.ones(counts.shape, bool)
    for members, own in [(np.ones(len(of_feeder), bool), covered), *covered.areas_with_gaps]:
        known[np.unique(of_feeder[members])] &= own.knows(
            np.full(len(edges) - 1, -1), edges[:-1], edges[1:]
        )

    areas = pl.DataFrame({"area_kind": ["grid"] + ["district"] * len(names), "area": ["", *names]})
    area, day = np.nonzero(np.vstack([known.all(axis=0), known]))
    return areas[area].with_columns(
        day=pl.Series(days, dtype=pl.Date).gather(day),
        faults=np.vstack([counts.sum(axis=0), counts])[area, day],
    )
