"""IEEE 1366's indices for each local calendar year, from every unplanned interruption."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, datetime

import numpy as np
import polars as pl

from gridjob import priors
from gridjob.arrays import Floats
from gridjob.inputs import ALARM, ASSET_CHANGE, FAULT, FEEDER
from gridjob.local_times import local_clock
from gridjob.settings import Settings
from gridjob.slots import day_start
from gridjob.states.assets import AssetHistory
from gridjob.states.clock import DAY, ticks
from gridjob.states.columns import as_numbers, column_of
from gridjob.states.coverage import Coverage
from gridjob.states.faults import interruptions, is_counted, major_day_threshold
from gridjob.states.health import coverage
from gridjob.states.records import Records

# A log's first and last rows fall some days inside the time that it covers.
_WHOLE_YEAR = 0.98
_SCOPES = {"grid": pl.lit(""), "district": pl.col("district"), "feeder": pl.col("feeder_id")}
_SUSTAINED = pl.col("is_sustained")
_SUMS = {
    "n_interruptions": _SUSTAINED,
    "customers_interrupted": pl.col("customers_interrupted"),
    "customer_minutes": pl.col("minutes"),
    "forecast_minutes": pl.col("minutes") * pl.col("is_forecast"),
    "momentary": pl.col("customers_out").clip(0) * ~_SUSTAINED,
    "n_unsized": _SUSTAINED & pl.col("customers_interrupted").is_null(),
    "n_incomplete": _SUSTAINED & pl.col("minutes").is_null(),
    "n_incomplete_forecast": _SUSTAINED & pl.col("minutes").is_null() & pl.col("is_forecast"),
    "n_unsized_momentary": ~_SUSTAINED & (pl.col("customers_out").fill_null(-1) < 0),
}


def yearly_indices(records: Records, settings: Settings) -> pl.DataFrame | None:
    """The rows of reliability_index, if any. The records' alarms must be the momentary ones."""
    faults = records.tables[FAULT.name].filter(~_is_planned(settings))
    records = replace(records, tables={**records.tables, FAULT.name: faults})
    rules = settings.faults.model_copy(update={"exclude_causes": ()})
    any_cause = settings.model_copy(update={"faults": rules})
    log = coverage(records, FAULT, any_cause)
    if log.begins is None:
        return None
    rows = interruptions(records, any_cause).filter("is_new")
    rows = rows.with_columns(
        # Nobody lost a minute, however long it lasted.
        minutes=pl.when(customers_interrupted=0).then(0.0).otherwise("minutes"),
        is_forecast=is_counted(settings),
    )
    rows = pl.concat([rows, _momentary_alarms(records, rows, log.begins)], how="diagonal")
    day = local_clock(rows["occurred_at"], settings.timezone).dt.date()
    rows = rows.with_columns(day=day, year=day.dt.year())
    fleets = dict(_fleets(records, rows, log, settings))
    daily = _daily_saidi(rows, fleets)
    parts = [
        _of_year(year, fleet, rows.filter(year=year), daily, log, settings)
        for year, fleet in fleets.items()
    ]
    # A log with no momentary interruption at all is one that does not record them.
    maifi = pl.when(not rows["is_sustained"].all()).then("maifi")
    return pl.concat(parts).with_columns(maifi=maifi) if parts else None


def _is_planned(settings: Settings) -> pl.Expr:
    words = "|".join(map(re.escape, settings.reliability.planned_causes))
    cause = pl.col("cause").str.strip_chars().str.to_lowercase()
    is_planned = cause.str.contains(rf"^(?:{words})(?:$|[^\pL\pN])") & bool(words)
    return is_planned.fill_null(False)


def _momentary_alarms(records: Records, rows: pl.DataFrame, begins: datetime) -> pl.DataFrame:
    """A split outage log keeps its momentary interruptions among the alarms."""
    alarms = (
        records.tables[ALARM.name]
        .join(records.tables[FEEDER.name], on="feeder_id", how="semi")
        .join(rows, on=["feeder_id", "occurred_at"], how="anti")
        .filter(pl.col("occurred_at").dt.year() >= begins.year)
    )
    out = as_numbers(column_of(alarms, "customers_out")).cast(pl.Float64)
    return alarms.select("feeder_id", "occurred_at", customers_out=out, is_sustained=False)


def _bounds(year: int, settings: Settings) -> list[datetime]:
    return [day_start(date(y, 1, 1), settings.zone) for y in (year, year + 1)]


def _fleets(
    records: Records, rows: pl.DataFrame, log: Coverage, settings: Settings
) -> Iterator[tuple[int, pl.DataFrame]]:
    """Each year's feeders, as they were at its end. Only those still in service are served."""
    assert log.begins
    history = AssetHistory(
        records.tables[FEEDER.name].sort("feeder_id"), records.tables[ASSET_CHANGE.name], settings
    )
    first, last = (at.astimezone(settings.zone).year for at in (log.begins, records.as_of))
    last = min(last, int(rows["year"].to_numpy().max()))
    for year in range(first, last + 1):
        start, end = _bounds(year, settings)
        known, end = _known_shares(log, start, end), min(end, records.as_of)
        has_rows = pl.col("feeder_id").is_in(rows.filter(year=year)["feeder_id"].implode())
        has_begun = (pl.col("in_service_from").dt.epoch("us") < ticks(end)).fill_null(True)
        until = pl.col("in_service_to").dt.epoch("us").fill_null(ticks(end))
        fleet = history.feeders_at(ticks(end) - 1).sort("feeder_id").with_columns(known_share=known)
        fleet = fleet.filter(has_rows | (has_begun & (until > ticks(start))))
        if not fleet.is_empty():
            yield (
                year,
                fleet.select(
                    "feeder_id",
                    "known_share",
                    pl.col("district").fill_null(""),
                    customers=pl.when(pl.col("customers") >= 0).then("customers"),
                    is_served=until >= ticks(end),
                ),
            )


def _known_shares(log: Coverage, start: datetime, end: datetime) -> Floats:
    edges = np.array([ticks(start), ticks(end)])
    days = np.full(len(log.areas), log.shares(edges)[0])
    for members, own in log.areas_with_gaps:
        days[members] = own.shares(edges)[0]
    return np.round(days * DAY / np.diff(edges), 4)


def _served(customers: pl.Expr) -> pl.Expr:
    return pl.when(customers.null_count() == 0, customers.sum() > 0).then(customers.sum())


def _daily_saidi(rows: pl.DataFrame, fleets: dict[int, pl.DataFrame]) -> pl.DataFrame:
    """All of an interruption's minutes belong to the day on which it began."""
    served = {
        year: fleet.filter("is_served").select(_served(pl.col("customers"))).item()
        for year, fleet in fleets.items()
    }
    # With no count of customers, customer-minutes pick the same days on a grid of steady size.
    is_saidi = None not in served.values()
    sizes = {year: size if is_saidi else 1.0 for year, size in served.items()}
    size = pl.col("year").replace_strict(sizes, default=None, return_dtype=pl.Float64)
    daily = rows.group_by("year", "day").agg(pl.sum("minutes")).sort("day")
    return daily.with_columns(saidi=pl.col("minutes") / size, is_saidi=is_saidi).drop_nulls()


def _major_days(
    year: int, daily: pl.DataFrame, settings: Settings
) -> tuple[set[date], float | None]:
    """The threshold comes from the five years before. A log's first year has only its own days."""
    since = year - priors.MAJOR_DAY_REFERENCE_DAYS // 365
    threshold = np.inf
    for until in (year, year - 1):
        reference = daily.filter(pl.col("year").is_between(since, until))
        found = major_day_threshold(reference["saidi"].to_numpy())
        threshold = found if np.isfinite(found) else threshold
    days = daily.filter(pl.col("saidi") > threshold, year=year)["day"]
    declared = (day for day in settings.faults.major_event_days if day.year == year)
    is_shown = np.isfinite(threshold) and daily["is_saidi"].all()
    return {*days, *declared}, threshold if is_shown else None


def _of_year(
    year: int,
    fleet: pl.DataFrame,
    rows: pl.DataFrame,
    daily: pl.DataFrame,
    log: Coverage,
    settings: Settings,
) -> pl.DataFrame:
    major, threshold = _major_days(year, daily, settings)
    parts = []
    for with_major in (True, False):
        chosen = rows if with_major else rows.filter(~pl.col("day").is_in(sorted(major)))
        sums = chosen.group_by("feeder_id").agg(**{n: e.sum() for n, e in _SUMS.items()})
        feeders = fleet.join(sums, on="feeder_id", how="left").sort("feeder_id")
        for scope, name in _SCOPES.items():
            # A feeder that was retired during the year keeps its own customers.
            customers = pl.col("customers").filter(pl.col("is_served") | (scope == "feeder"))
            totals = (
                feeders.with_columns(name=name)
                .group_by("name")
                .agg(pl.col(*_SUMS).sum(), pl.min("known_share"), customers=_served(customers))
            )
            parts.append(totals.with_columns(scope=pl.lit(scope), with_major_events=with_major))
    return _with_ratios(pl.concat(parts)).with_columns(
        year=year,
        is_partial=(pl.col("known_share") < _WHOLE_YEAR) | (log.as_of < _bounds(year, settings)[1]),
        n_major_event_days=len(major),
        major_event_threshold=pl.lit(threshold, pl.Float64),
    )


def _with_ratios(totals: pl.DataFrame) -> pl.DataFrame:
    def index(amount: str, unknown: str, per: str = "customers") -> pl.Expr:
        is_known = (pl.col(unknown) == 0) & (pl.col(per) > 0) & ~is_unwatched
        return pl.when(is_known).then(pl.col(amount) / pl.col(per))

    # No rows from a silent feed are not a year without interruptions.
    is_unwatched = (pl.col("known_share") == 0) & (pl.col("n_interruptions") == 0)
    return totals.with_columns(
        saifi=index("customers_interrupted", "n_unsized"),
        saidi=index("customer_minutes", "n_incomplete"),
        caidi=index("customer_minutes", "n_incomplete", "customers_interrupted"),
        maifi=index("momentary", "n_unsized_momentary"),
        saidi_of_forecast_causes=index("forecast_minutes", "n_incomplete_forecast"),
    )
