"""What time each feed covers, and whether the faults are enough to learn from and to judge by."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import Any

import polars as pl

from gridjob.evaluation.verdict import FEWEST_FAULT_DAYS
from gridjob.importing.checking.findings import Backtest, Finding, InputSummary, Level
from gridjob.importing.summary import after_strays
from gridjob.inputs import FAULT, Feed, InputTable
from gridjob.priors import ENOUGH_FAULTS, FEWEST_TO_LEARN
from gridjob.settings import Settings
from gridjob.states.clock import TICK
from gridjob.states.coverage import Coverage
from gridjob.wording import and_more

_DAY = timedelta(days=1)
_LONGEST_BACKTEST = 730 * _DAY
_GAPS_SHOWN = 3
_STRAY = 365 * _DAY


def _day(at: datetime, settings: Settings) -> date:
    return at.astimezone(settings.zone).date()


def summary(
    table: InputTable, n_rows: int, n_ids: int, known: Coverage, settings: Settings
) -> InputSummary:
    if known.begins is None or known.last_row_at is None:
        return InputSummary(table.name, n_rows, n_ids)
    first, last = _day(known.begins, settings), _day(known.last_row_at, settings)
    days = round(sum((end - start) / _DAY for start, end in known.spans))
    return InputSummary(table.name, n_rows, n_ids, first, last, days)


def of_coverage(
    table: InputTable,
    known: Coverage,
    first_row_at: datetime,
    faults: pl.DataFrame,
    settings: Settings,
) -> Iterator[Finding]:
    if known.begins is None:
        return
    if problem := known.problem(settings.zone):
        message = f"{problem} That time counts as unknown, and forecasts made in it are flagged."
        yield Finding("warning", "silent", table.name, message)
    begins = known.begins
    if table is FAULT and len(faults):
        begins = max(begins, after_strays(faults["occurred_at"]))
    if first_row_at < begins - _STRAY:
        message = (
            f"Rows as early as {_day(first_row_at, settings)} lie long before the rest, which "
            f"begin on {_day(begins, settings)}. Check their year, or leave them out."
        )
        yield Finding("warning", "stray_rows", table.name, message)
    if closed := [gap for gap in known.gaps if gap.end < known.as_of]:
        spans = [
            f"{_day(gap.start, settings)} to {_day(gap.end - TICK, settings)}{gap.place}"
            for gap in closed
        ]
        shown = ", ".join(and_more(spans, _GAPS_SHOWN))
        message = f"Gaps that count as unknown time: {shown}."
        yield Finding("note", "unknown_time", table.name, message, count=len(spans))
        if found := [s for s, gap in zip(spans, closed, strict=True) if gap.kind != "declared"]:
            message = f"The feed seems to have failed: {', '.join(found[-_GAPS_SHOWN:])}. "
            message += "Load what is missing, or declare it in [[gaps]]."
            yield Finding("warning", "gap", table.name, message, count=len(found))


def of_times(table: Feed, n_rows: int, totals: Any) -> Iterator[Finding]:
    def finding(level: Level, code: str, n: int, what: str, so: str) -> list[Finding]:
        message = f"Rows {what}: {n:,} of {n_rows:,}. {so}"
        return [Finding(level, code, table.name, message, count=n)] if n else []

    hindsight = "A backtest takes them as known at once, so it has hindsight."
    level: Level = "warning" if table is FAULT else "note"
    yield from finding(level, "hindsight", totals.n_undated, "without recorded_at", hindsight)
    if not table.is_planned_ahead:
        what, so = "dated in the future", "Check the time zone, and the order of day and month."
        yield from finding("warning", "future_rows", totals.n_future, what, so)
        what, so = "recorded before they happened", "Check both columns' time zones."
        yield from finding("warning", "recorded_early", totals.n_early, what, so)
    if totals.n_late > n_rows / 4:
        so = "A backtest cannot see them until then. If that was a migration, leave the column out."
        yield from finding("warning", "recorded_late", totals.n_late, "recorded a month late", so)


def suggest_backtest(faults: pl.DataFrame, known: Coverage, settings: Settings) -> Backtest | None:
    """The later half of the records, up to two years, once there is enough to learn from."""
    if faults.is_empty() or known.begins is None or known.last_row_at is None:
        return None
    end = known.last_row_at
    times = faults.filter("starts_fault")["occurred_at"].sort()
    if len(times) <= FEWEST_TO_LEARN:
        return None
    begins = max(known.begins, after_strays(faults["occurred_at"]))
    start = end - min((end - begins) / 2, _LONGEST_BACKTEST)
    start = max(start, times[FEWEST_TO_LEARN - 1] + _DAY)
    if start >= end:
        return None
    before = int((times < start).sum())
    return Backtest(_day(start, settings), _day(end, settings), before, len(times) - before)


def of_faults(
    faults: pl.DataFrame, feeders: pl.DataFrame, backtest: Backtest | None
) -> Iterator[Finding]:
    n = int(faults["starts_fault"].sum())
    if n < FEWEST_TO_LEARN:
        message = f"Counted faults: {n}. No model is trained on fewer than {FEWEST_TO_LEARN}."
        yield Finding("problem", "too_few_to_learn", FAULT.name, message, count=n)
    elif n < ENOUGH_FAULTS:
        message = f"Counted faults: {n}. Below {ENOUGH_FAULTS}, forecasts are flagged little_data."
        yield Finding("warning", "few_to_learn", FAULT.name, message, count=n)
    if backtest and (n := backtest.faults_to_judge) < FEWEST_FAULT_DAYS:
        message = (
            f"Counted faults since {backtest.first_day}, where a backtest would start: {n}. "
            f"A verdict on calibration takes {FEWEST_FAULT_DAYS}."
        )
        yield Finding("warning", "few_to_judge", FAULT.name, message, count=n)

    service = faults.select("feeder_id", "occurred_at").join(
        feeders.select("feeder_id", "in_service_to"), on="feeder_id"
    )
    if n := len(service.filter(pl.col("occurred_at") > pl.col("in_service_to"))):
        message = f"Faults after their feeder's in_service_to: {n:,}."
        yield Finding("warning", "out_of_service", FAULT.name, message, count=n)
    apart = faults.select(pl.col("occurred_at").diff().over("feeder_id").dt.total_minutes() / 60)
    hours = apart.to_series().filter(apart.to_series().is_in([float(h) for h in range(1, 15)]))
    for shift in hours.mode().sort().head(1):
        if (n := int((hours == shift).sum())) > max(10, len(faults) / 10):
            message = (
                f"Faults exactly {shift:g} h after another on their feeder: {n:,}. The same "
                "records seem to be loaded under two time zones. Empty the table and import "
                "them again."
            )
            yield Finding("problem", "shifted_copies", FAULT.name, message, count=n)
