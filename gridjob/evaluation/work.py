"""Which forecasts work followed. A fault that it prevented makes a good forecast look too high."""

import polars as pl

# Work so soon after a fault is its repair. Counting it would take the faults out of the segment.
_RESTORATION_DAYS = 3


def preventive(work: pl.DataFrame, faults: pl.DataFrame) -> pl.DataFrame:
    """feeder_id and worked_at, in order of time. `faults` are in order of time too."""
    # By local days: work recorded by its date alone would seem to precede that day's fault.
    days = faults.select("feeder_id", "day")
    joined = work.sort("worked_at").join_asof(
        days, on="day", by="feeder_id", coalesce=False, check_sortedness=False
    )
    is_restoration = pl.col("day") - pl.col("day_right") <= _RESTORATION_DAYS
    return joined.filter(~is_restoration.fill_null(False)).select("feeder_id", "worked_at")


def nearest_work(rows: pl.DataFrame, clock: str, work: pl.DataFrame, *, later: bool) -> pl.Series:
    """For each row, its feeder's first work from that time on, or its last up to then."""
    joined = (
        rows.select("feeder_id", clock)
        .with_row_index()
        .sort(clock)
        .join_asof(
            work,
            left_on=clock,
            right_on="worked_at",
            by="feeder_id",
            strategy="forward" if later else "backward",
            check_sortedness=False,
        )
    )
    return joined.sort("index")["worked_at"]
