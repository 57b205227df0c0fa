"""Records without a database: from frames or an input folder, as known at a moment."""

from datetime import UTC, datetime, timedelta

import polars as pl

from gridjob.inputs import ALL_FEEDS, ALL_TABLES, FAULT, WEATHER_FEEDS
from gridjob.states.activity import activity, districts
from gridjob.states.assets import assets_at
from gridjob.states.records import Records
from gridjob.states.weather_parts import weather_days

TIME = pl.Datetime("us", "UTC")
TYPES = {"text": pl.String, "number": pl.Float64, "time": TIME}
START = datetime(2020, 1, 1, tzinfo=UTC)


def day(number):
    return START + timedelta(days=float(number))


def read_folder(folder, settings):
    """The tables of an input folder, by name."""
    tables = {}
    for table in ALL_TABLES:
        path = folder / f"{table.file}.csv"
        if not path.exists():
            continue
        text = {name: pl.String for name, kind in table.columns.items() if kind != "number"}
        frame = pl.read_csv(path, schema_overrides=text, infer_schema_length=None)
        tables[table.name] = frame.with_columns(
            _times(frame[name], settings)
            for name in frame.columns
            if table.columns.get(name) == "time"
        )
    return tables


def _times(text, settings):
    if text.null_count() == len(text):
        return text.cast(TIME)
    times = text.str.to_datetime(time_zone=settings.timezone, time_unit="us")
    return times.dt.convert_time_zone("UTC")


def _complete(table, frame):
    frame = pl.DataFrame(frame)
    known = [
        (pl.col(name) if name in frame.columns else pl.lit(None)).cast(TYPES[kind]).alias(name)
        for name, kind in table.columns.items()
    ]
    own = sorted(set(frame.columns) - set(table.columns))
    full = frame.with_columns(known).select(*table.columns, *own).head(frame.height)
    return full.with_columns(pl.selectors.numeric().cast(pl.Float64))


def _by_day(rows, settings):
    """Exact for states at local midnights."""
    at, delay = pl.col("first_at"), settings.schedule.wait_for_data + timedelta(microseconds=1)
    known = pl.max_horizontal(at, pl.col("recorded_at") - delay)
    known = known.dt.convert_time_zone(settings.timezone).dt.date()
    days = rows.group_by("area", day=at.dt.date(), known=known)
    parts = days.agg(at.min(), pl.max("last_at", "recorded_at"), pl.sum("n_active", "n_rows"))
    return parts.drop("day", "known")


def records_at(tables, as_of, settings):
    """What the store would hand over at `as_of`, with no bound on how far back it reads."""
    frames = {table.name: _complete(table, tables.get(table.name)) for table in ALL_TABLES}
    frames |= assets_at(frames["feeder"], frames["asset_change"], as_of, settings)
    wait, recorded = settings.schedule.wait_for_data, pl.col("recorded_at")
    in_time = (recorded <= as_of + wait).fill_null(True)
    frames["succession"] = frames["succession"].filter(pl.col("changed_at") <= as_of, in_time)
    frames["inspection"] = frames["inspection"].filter(pl.col("inspected_at") < as_of, in_time)
    outlines, feeders = {}, districts(frames, settings)
    for feed in ALL_FEEDS:
        clock = pl.col(feed.clock)
        rows = frames[feed.name] = frames[feed.name].filter(clock < as_of, in_time)
        numbers = pl.selectors.numeric()
        if not feed.events and rows.select(numbers).width:
            rows = rows.filter(pl.any_horizontal(numbers.is_not_null()))
        if feed != FAULT:
            outlines[feed.name] = _by_day(activity(feed, rows, feeders, settings), settings)
    for name, frame in frames.items():
        kept = ("recorded_at", "valid_at")
        times = [c for c, kind in frame.schema.items() if kind == TIME and c not in kept]
        frames[name] = frame.with_columns(pl.when(pl.col(c) <= as_of).then(c) for c in times)
    days = {feed.name: weather_days(feed, frames[feed.name], settings) for feed in WEATHER_FEEDS}
    return Records(as_of, frames, outlines, weather_days=days)
