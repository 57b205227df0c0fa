"""A what-if's files as rows to lay over the inputs: dated as their author means them."""

from datetime import datetime, timedelta
from typing import Any

import polars as pl

from gridjob.errors import InputError
from gridjob.importing.given_files import GivenFiles
from gridjob.importing.matching import match
from gridjob.importing.sheet import FILE, ROW, as_text
from gridjob.inputs import (
    ALARM,
    ASSET_CHANGE,
    FAULT,
    FEEDER,
    MAINTENANCE,
    READINGS,
    UNDATED,
    WEATHER,
    WEATHER_FORECAST,
    InputTable,
)
from gridjob.settings import Settings
from gridjob.slots import period_start
from gridjob.states.clock import TICK, local_days
from gridjob.store.database import Connection
from gridjob.store.frames import COLUMN_TYPES, TIME
from gridjob.store.inputs.overlay import stored_like
from gridjob.store.inputs.records import read_feeders, read_rows
from gridjob.store.inputs.sources import InputReader, Rows, open_inputs
from gridjob.store.loading import identities

# Columns beside FILE and ROW that say what became of a row.
IS_STORED, IS_MOVED = "GRIDJOB IS STORED", "GRIDJOB IS MOVED"
NOTES = (FILE, ROW, IS_STORED, IS_MOVED)
_DAY = "GRIDJOB DAY"


def rows_to_lay(
    connection: Connection, given: GivenFiles, as_of: datetime, now: datetime, settings: Settings
) -> tuple[dict[InputTable, pl.DataFrame], dict[InputTable, pl.DataFrame]]:
    """Whole rows with NOTES, known at `as_of` wherever that is what their author means.

    Also the stored rows that they move to another time or feeder.
    """
    laid: dict[InputTable, pl.DataFrame] = {}
    moved: dict[InputTable, pl.DataFrame] = {}
    with open_inputs(connection, settings) as inputs:
        for table, parts in _later_weather_as_forecast(given.rows, as_of).items():
            if table is FAULT and any("event_id" in part.columns for part in parts):
                moved[table], arrived = _moved_faults(read_rows(inputs.rows(table)), parts, given)
                parts = [arrived, *parts]
            rows = _merged(inputs.rows(table), parts)
            if table is FEEDER:
                laid[table] = _in_service_now(inputs, rows, as_of)
            elif table is WEATHER_FORECAST:
                laid[table] = _issued_now(inputs, rows, as_of)
            else:
                laid[table] = _known_now(table, rows, as_of, now)
        if FEEDER in laid:
            changes = _changes(inputs, laid[FEEDER], laid.get(ASSET_CHANGE), as_of)
            laid |= {ASSET_CHANGE: changes} if len(changes) else {}
    return laid, moved


def _later_weather_as_forecast(
    given: dict[InputTable, list[pl.DataFrame]], as_of: datetime
) -> dict[InputTable, list[pl.DataFrame]]:
    """Weather that is yet to come can only be known as a forecast."""
    given, observed = dict(given), pl.col(WEATHER.clock)
    if parts := given.get(WEATHER):
        given[WEATHER] = [part.filter(observed <= as_of) for part in parts]
        later = [
            part.filter(observed > as_of)
            .rename({WEATHER.clock: "valid_at"})
            .with_columns(issued_at=pl.lit(as_of, TIME))
            for part in parts
        ]
        given[WEATHER_FORECAST] = [*later, *given.get(WEATHER_FORECAST, ())]
    return {table: parts for table, parts in given.items() if any(map(len, parts))}


def _moved_faults(
    stored: pl.DataFrame, parts: list[pl.DataFrame], given: GivenFiles
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """As in an import, a fault follows its event_id. Those that do, before and after the move."""
    new = (
        pl.concat(parts, how="diagonal_relaxed").unique(FAULT.identity, keep="last").sort(FILE, ROW)
    )
    pairs, doubts = match(
        identities.of(FAULT, new).with_row_index("row"),
        identities.of(FAULT, stored).with_row_index("id"),
        follow=0,
    )
    for file, row in new[doubts["row"]].select(FILE, ROW).rows():
        raise InputError(
            f"{given.names[file]}, row {row}: its event_id belongs to a stored fault far away in "
            "time. For a new fault, leave event_id empty."
        )
    before, after = stored[pairs["id"]], new[pairs["row"]].select(FAULT.identity)
    is_moved = before.select(FAULT.identity).to_struct() != after.to_struct()
    return before.filter(is_moved), before.with_columns(after).filter(is_moved)


def _merged(stored: Rows, parts: list[pl.DataFrame]) -> pl.DataFrame:
    """As in an import, columns that a file lacks keep their stored values."""
    key = list(stored.table.identity)
    schema: dict[str, Any] = {name: COLUMN_TYPES[kind] for name, kind in stored.columns.items()}
    every = pl.concat([pl.DataFrame(schema=schema), *parts], how="diagonal_relaxed")
    before = stored_like(stored, every.select(key))
    rows = before = pl.concat([every.clear(), before], how="diagonal")
    for part in parts:
        part = pl.concat([every.select(key).clear(), part], how="diagonal")
        kept = rows.drop(name for name in part.columns if name not in key)
        others = rows.join(part, key, "anti", nulls_equal=True)
        rows = pl.concat([others, part.join(kept, key, "left", nulls_equal=True)], how="diagonal")
    values = [name for name in rows.columns if name not in NOTES]
    same = before.select(values).unique().with_columns(pl.lit(True).alias(IS_STORED))
    rows = rows.join(same, values, "left", nulls_equal=True).sort(FILE, ROW)
    return rows.with_columns(pl.col(IS_STORED).fill_null(False), pl.lit(False).alias(IS_MOVED))


def _known_now(
    table: InputTable, rows: pl.DataFrame, as_of: datetime, now: datetime
) -> pl.DataFrame:
    """Events and work that lie ahead have just happened."""
    at = pl.col(str(table.clock))
    # A stored row keeps its time, unless it is a job that is still only planned.
    is_meant = ~pl.col(IS_STORED) | ((at > now) & (table is MAINTENANCE))
    rows = rows.with_columns((is_meant & (at >= as_of) & (table not in READINGS)).alias(IS_MOVED))
    rows = _recorded_by(rows, is_meant, as_of)
    if table not in (FAULT, ALARM):
        return _just_before(rows, str(table.clock), as_of)
    # Each feeder's events keep their spacing, which is what makes them a burst.
    early = pl.when(IS_MOVED).then(at.max().over(table.owner, IS_MOVED) - (as_of - TICK))
    times = (name for name in (table.clock, "restored_at") if name in table.columns)
    return rows.with_columns(pl.col(times) - early.fill_null(timedelta()))


def _issued_now(inputs: InputReader, rows: pl.DataFrame, as_of: datetime) -> pl.DataFrame:
    """A forecast of today or later is the newest there is, and changes only its own columns."""
    settings, period = inputs.settings, ["weather_area", "valid_at"]
    today = period_start(as_of, "day", settings.zone)
    recent = today - timedelta(days=WEATHER_FORECAST.fewest_silent_days)
    stored = read_rows(inputs.rows(WEATHER_FORECAST, as_of).since(recent)).drop_nulls("valid_at")
    issued, is_meant = pl.col("issued_at"), ~pl.col(IS_STORED)
    is_latest = is_meant & (issued >= today)
    is_moved = (issued >= as_of) | (issued < (stored["issued_at"].max() or today))
    rows = _recorded_by(rows.with_columns((is_latest & is_moved).alias(IS_MOVED)), is_meant, as_of)

    newest = stored.sort("issued_at").unique(period, keep="last")
    latest = _in_periods_of(newest, rows.filter(is_latest), settings)
    real = latest.select(period).join(newest, period, "left", maintain_order="left")
    latest = latest.with_columns(
        pl.col(column.name).fill_null(column) for column in real.drop(WEATHER_FORECAST.columns)
    )
    return _just_before(pl.concat([rows.filter(~is_latest), latest]), "issued_at", as_of)


def _in_periods_of(stored: pl.DataFrame, rows: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """A day's only row holds for each of its stored periods, or it would pass for one more hour."""
    day = ["weather_area", _DAY]
    stored, rows = (
        part.with_columns(pl.Series(_DAY, local_days(part["valid_at"] - TICK, settings)))
        for part in (stored.select("weather_area", "valid_at"), rows)
    )
    lone = rows.filter(pl.col("valid_at").n_unique().over(day) == 1)
    spread = lone.drop("valid_at").join(stored, day).select(rows.columns)
    # Where the stored hours end early in a day, the row's own time completes it.
    kept = rows.join(lone.join(stored.filter(pl.len().over(day) == 1), day, "semi"), day, "anti")
    return pl.concat([kept, spread]).unique(maintain_order=True).drop(_DAY)


def _recorded_by(rows: pl.DataFrame, chosen: pl.Expr, as_of: datetime) -> pl.DataFrame:
    return rows.with_columns(pl.when(~chosen | (pl.col("recorded_at") < as_of)).then("recorded_at"))


def _just_before(rows: pl.DataFrame, clock: str, as_of: datetime) -> pl.DataFrame:
    """The moved rows stay in order, and apart."""
    back = pl.when(IS_MOVED).then(clock).rank("dense", descending=True)
    moved = pl.lit(as_of, TIME) - pl.duration(microseconds=back)
    return rows.with_columns(pl.coalesce(moved, clock).alias(clock))


def _in_service_now(inputs: InputReader, rows: pl.DataFrame, as_of: datetime) -> pl.DataFrame:
    """A newly planned start or end of service has just come."""
    stored = stored_like(inputs.rows(FEEDER), rows)
    for name in ("in_service_from", "in_service_to"):
        old = rows.select("feeder_id").join(stored, "feeder_id", "left", maintain_order="left")
        is_moved = ((pl.col(name) > as_of) & pl.col(name).ne_missing(old[name])).fill_null(False)
        rows = rows.with_columns(
            pl.when(is_moved).then(as_of - TICK).otherwise(name).alias(name),
            pl.col(IS_MOVED) | is_moved,
        )
    return rows


def _changes(
    inputs: InputReader, feeders: pl.DataFrame, given: pl.DataFrame | None, as_of: datetime
) -> pl.DataFrame:
    """The asset changes that date the feeders' new values to now, after any that were given.

    As in an import, a column that was empty throughout is new knowledge and not a change.
    """
    key = ["feeder_id", "attribute"]
    stored, then = read_rows(inputs.rows(FEEDER)), read_feeders(inputs, as_of)[FEEDER.name]
    names = [c.name for c in stored if c.name not in UNDATED and c.null_count() < len(c)]

    def cells(rows: pl.DataFrame, name: str) -> pl.DataFrame:
        rows = rows.join(feeders, "feeder_id", "semi")
        texts = [rows["feeder_id"], *(_spelled(rows[column]) for column in names)]
        long = pl.DataFrame(texts).unpivot(index="feeder_id", variable_name="attribute")
        return long.select(*key, pl.col("value").cast(pl.String).alias(name))

    changed = cells(feeders, "new").join(cells(stored, "stored"), key)
    changed = changed.filter(pl.col("new").ne_missing(pl.col("stored")))
    if given is not None:
        changed = changed.join(given, key, "anti")
    made = changed.join(cells(then, "old_value"), key).select(
        *key, "old_value", changed_at=pl.lit(as_of - TICK, TIME)
    )
    # Changes that really came later must not take the new value back.
    later = read_rows(inputs.rows(ASSET_CHANGE)).filter(pl.col("changed_at") > as_of)
    later = later.with_columns(
        folded=pl.col("attribute").str.strip_chars().str.to_lowercase()
    ).join(
        changed.select("feeder_id", "new", folded=pl.col("attribute").str.to_lowercase()),
        ["feeder_id", "folded"],
    )
    later = later.with_columns(old_value="new").drop("folded", "new")
    return pl.concat([later, made, *([] if given is None else [given])], how="diagonal")


def _spelled(column: pl.Series) -> pl.Series:
    return column.dt.to_string("%FT%T%:z") if column.dtype.is_temporal() else as_text(column)
