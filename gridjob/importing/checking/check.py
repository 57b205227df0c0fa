"""Checking the inputs, wherever they are, for what would mislead a forecast."""

from collections.abc import Iterator, Mapping
from datetime import datetime

import polars as pl

from gridjob.importing.checking import feeds, leaks, patterns, values
from gridjob.importing.checking.findings import LEVELS, Checked, Finding, InputSummary, Level
from gridjob.importing.ids import loosely
from gridjob.importing.time_columns import ISSUED_ON_A_DATE
from gridjob.inputs import (
    ALL_FEEDS,
    FAULT,
    FEEDER,
    INSPECTION,
    READINGS,
    WEATHER_FEEDS,
    Feed,
    InputTable,
)
from gridjob.settings import Settings
from gridjob.states.coverage import Coverage
from gridjob.states.faults import counted_faults
from gridjob.states.health import coverages
from gridjob.store.database import Database, value
from gridjob.store.feeds import read_for_health
from gridjob.store.inputs import profile
from gridjob.store.inputs.extent import end_of
from gridjob.store.inputs.records import read_rows
from gridjob.store.inputs.sources import InputReader, Rows, open_inputs
from gridjob.wording import listed

# Counts are of all rows. What is usual, and what foretells a fault, is judged on so many cells.
_SAMPLE_CELLS = 3_000_000


def check_inputs(database: Database, settings: Settings, now: datetime) -> Checked:
    checked = Checked()
    with database.snapshot() as connection, open_inputs(connection, settings) as inputs:
        register = inputs.rows(FEEDER)
        feeders = read_rows(register)
        checked.inputs.append(
            InputSummary(FEEDER.name, len(feeders), feeders["feeder_id"].n_unique())
        )
        checked.findings += _of_any_input(register, len(feeders), feeders, settings)
        feeders = feeders.unique("feeder_id", maintain_order=True)
        checked.findings += _of_feeder_list(feeders)
        faults = pl.DataFrame()
        covered: Mapping[str, Coverage] = {}
        # Repeated feeders are a finding already, and states cannot be built on them.
        if checked.inputs[0].rows == len(feeders):
            records = read_for_health(connection, now, settings)
            faults = counted_faults(records, settings)
            covered = coverages(records, settings)
            checked.backtest = feeds.suggest_backtest(faults, covered[FAULT.name], settings)
            checked.findings += feeds.of_faults(faults, feeders, checked.backtest)
            checked.findings += patterns.of_faults(faults, settings)
            checked.findings += leaks.in_feeders(feeders, faults, settings)
        for table in (*ALL_FEEDS, INSPECTION):
            known = covered.get(table.name, Coverage(now))
            _check_rows(checked, inputs, table, feeders, faults, known)
    checked.findings.sort(key=lambda finding: LEVELS.index(finding.level))
    return checked


def _check_rows(
    checked: Checked,
    inputs: InputReader,
    table: InputTable,
    feeders: pl.DataFrame,
    faults: pl.DataFrame,
    known: Coverage,
) -> None:
    rows, settings = inputs.rows(table), inputs.settings
    owners = profile.rows_by_owner(rows)
    n_rows, sample = int(owners["n_rows"].sum()), _sample(rows, owners)
    checked.findings += _of_any_input(rows, n_rows, sample, settings)
    if not n_rows:
        return
    checked.inputs.append(feeds.summary(table, n_rows, len(owners), known, settings))
    if isinstance(table, Feed):
        first_row_at = value(rows.connection, end_of(rows, "ASC"))
        checked.findings += feeds.of_coverage(table, known, first_row_at, faults, settings)
        checked.findings += feeds.of_times(table, n_rows, profile.time_totals(rows, known.as_of))
    checked.findings += _of_owners(table, owners, feeders)
    if table in WEATHER_FEEDS:
        checked.findings += _of_dates_alone(rows)
    if table is INSPECTION:
        checked.findings += values.of_outcomes(sample)
    if table is not FAULT and not table.is_by_area:
        checked.findings += leaks.in_feed(table, sample, faults, settings)


def _of_dates_alone(rows: Rows) -> Iterator[Finding]:
    """A source's column of type date, where weather needs a moment."""
    table = rows.table
    for name in (name for name in table.required if rows.fields[name].type == "date"):
        if name == "issued_at":
            yield Finding("warning", "dates_alone", table.name, f"{name} {ISSUED_ON_A_DATE}", name)
        else:
            message = (
                f"{name} has no time of day, so each row is taken to be about the day before its "
                "date. In a query, give (date + 1)::timestamp if it is about the day with that "
                "date, or else date::timestamp."
            )
            yield Finding("problem", "dates_alone", table.name, message, name)


def _sample(rows: Rows, owners: pl.DataFrame) -> pl.DataFrame:
    """The whole histories of some feeders."""
    most = _SAMPLE_CELLS // len(rows.columns)
    if owners["n_rows"].sum() > most:
        drawn = owners.sample(fraction=1, shuffle=True, seed=0)
        fits = pl.col("n_rows").cum_sum() - pl.col("n_rows") < most
        rows = profile.of_owners(rows, drawn.filter(fits)["id"].to_list())
    return profile.first_rows(rows, 2 * most)


def _of_any_input(
    rows: Rows, n_rows: int, sample: pl.DataFrame, settings: Settings
) -> Iterator[Finding]:
    table = rows.table
    if settings.sources.of(table.name) and (n := profile.count_all(rows) - n_rows):
        message = f"Rows without {' or '.join(table.required)} are not read: {n:,}."
        yield Finding("warning", "incomplete_rows", table.name, message, count=n)
    n, owner = profile.duplicates(rows)
    if n:
        message = (
            f"Rows that repeat another's {' and '.join(table.identity)}: {n:,}, as for {owner!r}. "
        )
        if table is FAULT:
            message += "They count as one fault, but their customers are added up."
        else:
            message += "Remove them, or leave them out with a query in [sources]."
        level: Level = "warning" if table is FAULT else "problem"
        yield Finding(level, "duplicates", table.name, message, count=n)
    sample = sample.drop(set(settings.features.ignore) - {*table.required}, strict=False)
    yield from values.of_numbers(table, profile.odd_numbers(rows, values.bounds(table, sample)))
    yield from values.of_dates(table, sample)


def _of_feeder_list(feeders: pl.DataFrame) -> Iterator[Finding]:
    ids = feeders["feeder_id"]
    if ids.is_empty():
        yield Finding("problem", "no_feeders", FEEDER.name, "There is none. Run gridjob import.")
    alike = ids.sort().to_frame().with_columns(loosely(ids.sort()).alias("loosely"))
    alike = alike.filter(pl.col("loosely").is_duplicated()).sort("loosely", maintain_order=True)
    if len(alike):
        message = (
            "These ids differ only in leading zeros, letter case or spacing, and count as "
            f"different feeders: {listed(alike['feeder_id'], 5)}."
        )
        yield Finding("warning", "alike_ids", FEEDER.name, message, "feeder_id", len(alike))


def _of_owners(table: InputTable, owners: pl.DataFrame, feeders: pl.DataFrame) -> Iterator[Finding]:
    register = feeders[table.owner].drop_nulls()
    unknown = owners.filter(~pl.col("id").is_in(register.implode())).sort("n_rows", descending=True)
    if len(unknown):
        n = int(unknown["n_rows"].sum())
        message = f"Rows left out, as no feeder has their {table.owner}: {n:,} "
        message += f"({listed(unknown['id'], 5)})."
        level: Level = "warning" if table.is_by_area else "problem"
        code = "unknown_areas" if table.is_by_area else "unknown_feeders"
        yield Finding(level, code, table.name, message, table.owner, n)
    has_rows = pl.col(table.owner).is_in(owners["id"].implode()).fill_null(False)
    without = feeders.filter(~has_rows, pl.col("in_service_to").is_null())["feeder_id"]
    if table in READINGS and len(without):
        message = f"Feeders with no row at all: {len(without):,} ({listed(without, 5)})."
        yield Finding("warning", "feeders_without_rows", table.name, message, count=len(without))
