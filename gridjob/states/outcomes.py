"""What happened after a forecast: the labels for training and for evaluation."""

import numpy as np
import polars as pl

from gridjob.settings import Settings
from gridjob.states.clock import ticks
from gridjob.states.coverage import coverage
from gridjob.states.faults import FaultLog
from gridjob.states.records import Records


def counted_faults(records: Records, settings: Settings) -> pl.DataFrame:
    """The fault rows that count, sorted by feeder_id and occurred_at, with two more columns.

    `starts_fault` is false for a row within `merge_within` of the feeder's previous one: sum it
    to count faults. `is_major` marks rows on a major event day, as known at `records.as_of`.
    """
    log = FaultLog(records, settings)
    known = log.known_at(ticks(records.as_of))
    return log.table[known.rows].with_columns(
        starts_fault=known.starts_fault, is_major=known.is_major
    )


def outcomes(windows: pl.DataFrame, records: Records, settings: Settings) -> pl.DataFrame:
    """`windows` (feeder_id, as_of, horizon_days, any others) in the same order, with outcomes.

    `faulted` says whether any counted row lies in as_of <= occurred_at < as_of + horizon, and
    `n_faults` counts the merged faults that start there. `faulted_ordinary` and
    `n_faults_ordinary` leave out major event days. All four are null where the horizon is still
    open at `records.as_of`, or the fault feed does not cover all of it.
    """
    faults = counted_faults(records, settings)
    start = pl.col("as_of")
    end = start + pl.duration(hours=24 * pl.col("horizon_days").cast(pl.Int64))
    known = pl.lit(False)
    for first, last in coverage(records.activity["fault"], "fault", records.as_of, settings).spans:
        known |= (start.dt.epoch("us") >= ticks(first)) & (end.dt.epoch("us") <= ticks(last))

    # One sorted key of feeder and time turns each window into a range of fault rows.
    feeders = faults["feeder_id"].unique(maintain_order=True)
    times = faults["occurred_at"].sort().dt.epoch("us").to_numpy()

    def keys(frame: pl.DataFrame, time: pl.Expr) -> np.ndarray:
        feeder = frame["feeder_id"].cast(pl.String).cast(pl.Enum(feeders), strict=False)
        number = feeder.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        at = frame.select(time.dt.epoch("us")).to_series().to_numpy()
        return number * (len(times) + 1) + times.searchsorted(at)

    rows = keys(faults, pl.col("occurred_at"))
    low, high = rows.searchsorted(keys(windows, start)), rows.searchsorted(keys(windows, end))

    def total(counts: np.ndarray) -> pl.Expr:
        running = np.concatenate([[0], np.cumsum(counts)])
        return pl.when(known).then(pl.Series(running[high] - running[low], dtype=pl.Int32))

    starts, ordinary = faults["starts_fault"].to_numpy(), ~faults["is_major"].to_numpy()
    return windows.with_columns(
        faulted=total(np.ones_like(starts)) > 0,
        n_faults=total(starts),
        faulted_ordinary=total(ordinary) > 0,
        n_faults_ordinary=total(starts & ordinary),
    )
