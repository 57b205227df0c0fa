"""Patterns that no grid's faults have, and that show a log to be misread."""

from collections.abc import Iterator
from datetime import time

import polars as pl

from gridjob.importing.checking.findings import Finding, Level
from gridjob.importing.outage_log import WORKING_HOURS, in_working_hours
from gridjob.inputs import FAULT, MOMENTARY_SECONDS
from gridjob.local_times import local_clock
from gridjob.settings import Settings
from gridjob.wording import share

_FEWEST_DAYS = 30  # with a fault: on fewer, chance makes patterns
_FEWEST_AT_MIDNIGHT = 3
_FEWEST_FOR_IDS = 200
_LONGEST_USUAL_DAYS = 3


def of_faults(faults: pl.DataFrame, settings: Settings) -> Iterator[Finding]:
    if faults.is_empty():
        return
    faults = faults.filter("starts_fault")
    # Each day weighs the same, so that one storm makes no pattern.
    faults = faults.with_columns(at=local_clock(faults["occurred_at"], settings.timezone))
    faults = faults.with_columns(weight=1 / pl.len().over(pl.col("at").dt.date()))
    n_days = faults["at"].dt.date().n_unique()
    at, seconds = (
        pl.col("at").dt,
        (pl.col("restored_at") - pl.col("occurred_at")).dt.total_seconds(),
    )

    def part(holds: pl.Expr) -> float:
        return float(faults.filter(holds)["weight"].sum()) / n_days

    def finding(code: str, holds: pl.Expr, what: str, level: Level = "warning") -> Finding:
        n = len(faults.filter(holds))
        message = f"{share(n / len(faults))} of faults {what}"
        return Finding(level, code, FAULT.name, message, count=n)

    # Dates that were read as UTC have one time of day there, but two where clocks change.
    midnight = (at.time() == time()) | (pl.col("occurred_at").dt.time() == time())
    commonest = faults["at"].dt.time().mode().sort()[0]
    has_times = False
    if n_days >= _FEWEST_AT_MIDNIGHT and part(midnight) > 0.5:
        what = "begin at midnight, so a feeder's faults of one day count as one. If the log has "
        yield finding("no_time_of_day", midnight, what + "times of day, add them to occurred_at.")
    elif n_days >= _FEWEST_DAYS and part(same := at.time() == commonest) > 0.5:
        what = f"begin at {commonest}. Check that occurred_at is the start of the outage."
        yield finding("no_time_of_day", same, what)
    else:
        has_times = True
    if n_days < _FEWEST_DAYS:
        return

    is_weekday = at.weekday() <= 5
    mornings = is_weekday & at.hour().is_between(7, 11)
    working = is_weekday & in_working_hours(pl.col("at"))
    # Real faults have up to a quarter in these mornings, and up to half in these hours.
    if has_times and (part(mornings) > 0.5 or part(working) > 0.75):
        spares_weekends = len(faults.filter(is_weekday)) > 0.85 * len(faults)
        what = (
            f"begin on weekdays {WORKING_HOURS}, as planned work does. Mark planned work with "
            "`planned` in [[files]], `where` in [sources], or exclude_causes."
        )
        yield finding("working_hours", working, what, "problem" if spares_weekends else "warning")
    elif has_times and part(early := at.hour() <= 12) > 0.98:
        yield finding("no_afternoons", early, "begin before 13:00. Look for a lost AM or PM.")
    if part(early := at.day() <= 12) > 0.98:
        what = "fall on days 1 to 12 of a month. Check the order of day and month."
        yield finding("early_in_month", early, what)
    if part(brief := seconds.is_between(1, MOMENTARY_SECONDS)) > 0.5:
        what = "last five minutes or less. Check the duration's unit, and split off momentary ones."
        yield finding("odd_lengths", brief, what)
    if part(long := seconds > _LONGEST_USUAL_DAYS * 86400) > 0.5:
        what = f"last over {_LONGEST_USUAL_DAYS} days. Check restored_at, or the duration's unit."
        yield finding("odd_lengths", long, what)
    if len(faults) >= _FEWEST_FOR_IDS and part(alone := pl.col("feeder_id").is_unique()) > 0.98:
        what = "are their feeder's only one. Check that feeder_id is not a ticket or a device."
        yield finding("no_feeder_twice", alone, what)
