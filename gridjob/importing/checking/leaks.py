"""Looking through the inputs for columns that seem to be filled in after the fault."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import polars as pl

from gridjob.evaluation.leaks import gives_away
from gridjob.importing.checking.findings import Finding
from gridjob.inputs import FEEDER, MAINTENANCE, InputTable
from gridjob.priors import FEWEST_FOR_LEAK
from gridjob.settings import Settings
from gridjob.states.clock import TICK
from gridjob.states.columns import as_labels, as_numbers
from gridjob.states.feature_plan import learned_kinds

_DAY = timedelta(days=1)
_ADVICE = "A backtest would look better than any forecast can be. List it in [features] ignore."


def _leak(table: InputTable, name: str, why: str) -> Finding:
    message = f"{name!r} seems to be filled in after the fault: {why}. {_ADVICE}"
    return Finding("problem", "leak", table.name, message, name)


def _own_kinds(table: InputTable, rows: pl.DataFrame, settings: Settings) -> dict[str, str]:
    kinds = learned_kinds(table, rows, settings)
    return {name: kind for name, kind in kinds.items() if name not in table.columns}


def _scores(column: pl.Series, kind: str, outcome: pl.Series) -> pl.Series:
    """Numbers that order the rows as the column does. Being empty is a value too."""
    if kind == "text":
        # A level's mean outcome, unless the level is too rare to trust.
        level = pl.col("level")
        mean = pl.when(pl.len() >= 5).then(pl.col("y").mean()).over(level)
        rows = pl.DataFrame({"level": as_labels(column), "y": outcome})
        return rows.select(mean.fill_null(pl.col("y").mean())).to_series()
    numbers = column.dt.epoch("s").cast(pl.Float64) if kind == "time" else as_numbers(column)
    return numbers.fill_null(float("-inf"))


def _periods(faults: pl.DataFrame) -> Iterator[tuple[str, datetime, datetime]]:
    """What a register's totals usually cover."""
    first, last = faults["occurred_at"].sort().gather([0, -1])
    yield "on record", first, last
    for years in (1, 2, 3, 5, 10):
        if (start := last - 365 * years * _DAY) > first:
            yield f"since {start:%F}", start, last
    for year in range(max(first.year, last.year - 5), last.year + 1):
        start = datetime(year, 1, 1, tzinfo=last.tzinfo)
        yield f"of {year}", start, start.replace(year=year + 1)


def in_feeders(feeders: pl.DataFrame, faults: pl.DataFrame, settings: Settings) -> list[Finding]:
    if faults.is_empty():
        return []
    kinds = _own_kinds(FEEDER, feeders, settings)
    faults = faults.filter("starts_fault")
    found = {
        name: "its dates are those of the feeders' faults"
        for name, kind in kinds.items()
        if kind == "time" and _falls_on_faults(feeders.select("feeder_id", at=name), faults)
    }
    for period, start, end in _periods(faults):
        inside = pl.col("occurred_at").is_between(start, end)
        totals = faults.group_by("feeder_id").agg(own=inside.sum(), other=(~inside).sum())
        # Having been new or retired explains having no fault honestly.
        serving = feeders.filter(
            (pl.col("in_service_from") <= start + (end - start) / 2).fill_null(True),
            pl.col("in_service_to").is_null(),
        )
        counts = serving.select("feeder_id").join(
            totals, "feeder_id", "left", maintain_order="left"
        )
        own, other = counts["own"].fill_null(0), counts["other"].fill_null(0)
        for name in (name for name in kinds if name not in found):
            if gives_away(_scores(serving[name], kinds[name], own), own, honest=other):
                found[name] = f"it alone gives away the faults {period}"
    return [_leak(FEEDER, name, why) for name, why in found.items()]


def _falls_on_faults(dates: pl.DataFrame, faults: pl.DataFrame) -> bool:
    def share(shift: timedelta) -> float:
        moved = dates.with_columns(pl.col("at") + shift)
        return float(_precedes_fault(moved, faults, 3 * _DAY).sum() / len(dates))

    dates = dates.filter(pl.col("at") >= faults["occurred_at"].min())
    return len(dates) >= FEWEST_FOR_LEAK and share(-2 * _DAY) > 0.5 + share(-30 * _DAY)


def _precedes_fault(rows: pl.DataFrame, faults: pl.DataFrame, within: timedelta) -> pl.Series:
    """For each feeder_id and `at`, whether that feeder faults within so long."""
    ahead = (
        rows.with_row_index()
        .sort("at")
        .join_asof(
            faults.select("feeder_id", "occurred_at").sort("occurred_at"),
            left_on="at",
            right_on="occurred_at",
            by="feeder_id",
            strategy="forward",
            tolerance=within,
            check_sortedness=False,
        )
    )
    return ahead.sort("index")["occurred_at"].is_not_null()


def in_feed(
    table: InputTable, sample: pl.DataFrame, faults: pl.DataFrame, settings: Settings
) -> Iterator[Finding]:
    """Looks at the rows of the day before each fault, as a daily total dated at midnight is."""
    if faults.is_empty():
        return
    rows = sample.select("feeder_id", at=table.clock)
    outcome = _precedes_fault(rows, faults, _DAY - TICK)
    for name, kind in _own_kinds(table, sample, settings).items():
        if gives_away(_scores(sample[name], kind, outcome), outcome.cast(pl.Int8)):
            yield _leak(table, name, "it alone gives away a fault within the next day")
    if table is MAINTENANCE:
        # Work that is dated by its day alone comes before the fault that it repaired.
        early = rows.with_columns(pl.col("at") + timedelta(minutes=1))
        ahead = int(_precedes_fault(early, faults, _DAY).sum())
        by_chance = _precedes_fault(early.with_columns(pl.col("at") - 28 * _DAY), faults, _DAY)
        n_faults = faults.join(sample, on="feeder_id", how="semi")["starts_fault"].sum()
        if ahead > max(FEWEST_FOR_LEAK, 5 * by_chance.sum(), n_faults / 2):
            message = (
                f"Jobs dated in the day before a fault on their feeder: {ahead:,}. If they are "
                "its repairs, give their time of day or a recorded_at, or leave them out."
            )
            yield Finding("warning", "repairs_before_faults", table.name, message, count=ahead)
