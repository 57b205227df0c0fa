"""A table of forecasts' outcomes, for tests and benchmarks."""

import polars as pl

from gridjob.arrays import Mask
from gridjob.inputs import FAULT
from gridjob.settings import Settings
from gridjob.states.clock import DAY, column_ticks
from gridjob.states.columns import places
from gridjob.states.health import coverage
from gridjob.states.outcomes import Labels
from gridjob.states.records import Records


def outcomes(windows: pl.DataFrame, records: Records, settings: Settings) -> pl.DataFrame:
    """`windows` (feeder_id, as_of, horizon_days, any others) in the same order, with outcomes.

    `faulted` says whether any counted row lies in the horizon, and `n_faults` counts the merged
    faults that start there. `faulted_ordinary` and `n_faults_ordinary` leave out major event days.
    All four are null where the horizon is still open at `records.as_of`, or the fault feed does
    not cover all of it in the feeder's district.
    """
    labels = Labels(records, settings)
    feeders = places(windows["feeder_id"].cast(pl.String), labels.feeder_ids)
    now, days = column_ticks(windows["as_of"]), windows["horizon_days"].cast(pl.Int64).to_numpy()
    ahead = labels.ahead(feeders, now, days)
    known = pl.Series(coverage(records, FAULT, settings).knows(feeders, now, now + days * DAY))

    def count(chosen: Mask) -> pl.Expr:
        return pl.when(known).then(pl.Series(ahead.total(chosen)).cast(pl.Int32))

    starts, major = (labels.faults[name].to_numpy() for name in ("starts_fault", "is_major"))
    return windows.with_columns(
        faulted=pl.when(known).then(pl.Series(ahead.faulted)),
        n_faults=count(starts),
        faulted_ordinary=count(~major) > 0,
        n_faults_ordinary=count(starts & ~major),
    )
