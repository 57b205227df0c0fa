"""What happened after a forecast: the labels for training and for evaluation."""

import numpy as np
import polars as pl

from gridjob.inputs import FAULT
from gridjob.settings import Settings
from gridjob.states.clock import ticks
from gridjob.states.coverage import Span
from gridjob.states.faults import counted_faults
from gridjob.states.health import coverage
from gridjob.states.records import Records

__all__ = ["counted_faults", "outcomes"]


def outcomes(windows: pl.DataFrame, records: Records, settings: Settings) -> pl.DataFrame:
    """`windows` (feeder_id, as_of, horizon_days, any others) in the same order, with outcomes.

    `faulted` says whether any counted row lies in as_of <= occurred_at < as_of + horizon, and
    `n_faults` counts the merged faults that start there. `faulted_ordinary` and
    `n_faults_ordinary` leave out major event days. All four are null where the horizon is still
    open at `records.as_of`, or the fault feed does not cover all of it in the feeder's district.
    """
    faults = counted_faults(records, settings)
    start = pl.col("as_of")
    end = start + pl.duration(hours=24 * pl.col("horizon_days").cast(pl.Int64))

    def within(spans: tuple[Span, ...]) -> pl.Expr:
        begins, ends = start.dt.epoch("us"), end.dt.epoch("us")
        return pl.any_horizontal(
            False, *((begins >= ticks(a)) & (ends <= ticks(b)) for a, b in spans)
        )

    feed, ids = coverage(records, FAULT, settings), records.tables["feeder"]["feeder_id"].sort()
    known = within(feed.spans)
    for members, own in feed.troubled:
        is_member = pl.col("feeder_id").cast(pl.String).is_in(ids.filter(members).implode())
        known &= ~is_member | within(own.spans)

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
