"""Weather and its forecasts, summed up by local day before they leave the database."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta

import polars as pl
from psycopg import sql

from gridjob.inputs import WEATHER_FORECAST, Feed
from gridjob.settings import Settings
from gridjob.slots import day_start
from gridjob.states.clock import day_number
from gridjob.states.daily_weather import LONGEST_LEAD
from gridjob.states.weather_parts import measured
from gridjob.store.frames import TIME, read_frame
from gridjob.store.inputs.sources import Rows
from gridjob.store.inputs.summaries import first_to_know, single

_TOTALS = {"n": "count", "sum": "sum", "max": "max", "min": "min"}


def read_weather_days(
    feed: Feed, rows: Rows, times: Sequence[datetime], settings: Settings
) -> pl.DataFrame:
    """See Records.weather_days. It serves each of the rising times."""
    names = measured([(name, kind == "number") for name, kind in rows.columns.items()], settings)
    first: date = (times[0] - feed.lookback).astimezone(settings.zone).date()
    n_days = (times[-1].date() - first).days + LONGEST_LEAD + 5
    midnights = [day_start(first + timedelta(n), settings.zone) for n in range(n_days)]
    columns = [f"c{place}" for place in range(len(names))]
    totals = "".join(f", {how}({column})" for column in columns for how in _TOTALS.values())
    ties = "".join(f", {column}" for column in columns)
    # Of a day's issues, the last to speak of a period counts. So a later moment's part of that
    # day's forecast holds the rows of the earlier moments' too.
    # Observations add up, so one that was recorded again counts as it was first known.
    counted = (
        f"""
        SELECT DISTINCT ON (moment.known, issue_day, at, area) moment.known AS part, each_row.*
        FROM each_row JOIN (SELECT DISTINCT issue_day, known FROM each_row) AS moment
        USING (issue_day) WHERE moment.known >= each_row.known
        ORDER BY moment.known, issue_day, at, area, clock DESC, recorded_at DESC NULLS LAST {ties}
        """
        if feed == WEATHER_FORECAST
        else f"""
        SELECT DISTINCT ON (at, area) known AS part, * FROM each_row WHERE at > {{start}}
        ORDER BY at, area, recorded_at NULLS FIRST {ties}
        """
    )
    query = sql.SQL(
        f"""
        WITH each_row AS (
            SELECT * FROM (
                SELECT {{area}} COLLATE "C" AS area, {{at}} AS at, {{clock}} AS clock,
                       {{recorded_at}} AS recorded_at, {{issue_day}} AS issue_day,
                       {{known}} AS known {{values}} {{source}} OFFSET 0
            ) AS cleaned
            WHERE at > clock - interval '24h' AND at <= clock + {{reach}}
              AND num_nonnulls({", ".join(columns) or "NULL"}) > 0
        )
        SELECT area, {{before}} + width_bucket(at - interval '1 us', {{midnights}}) AS day,
               issue_day, max(clock), max(recorded_at), min(at), max(at), count(*) {totals}
        FROM ({counted}) AS counted
        GROUP BY area, day, issue_day, part
        """
    ).format(
        before=day_number(first) - 1,
        midnights=midnights,
        start=midnights[0],
        reach=timedelta(LONGEST_LEAD + 1),
        area=rows.column(feed.owner),
        at=rows.column(str(feed.period_end)),
        clock=rows.clock.value,
        recorded_at=rows.column("recorded_at"),
        issue_day=sql.SQL("{} + width_bucket({}, {})").format(
            day_number(first) - 1, rows.clock.value, midnights
        )
        if feed == WEATHER_FORECAST
        else 0,
        known=first_to_know(rows, times, settings),
        values=sql.Composed(
            [
                sql.SQL(f", {{}} AS {column}").format(single(rows, name))
                for column, name in zip(columns, names, strict=True)
            ]
        ),
        source=rows.since(midnights[0]).source,
    )
    schema: dict[str, pl.DataType] = {
        "area": pl.String(),
        **dict.fromkeys(("day", "issue_day"), pl.Int64()),
        **dict.fromkeys((feed.clock, "recorded_at", "first_at", "last_at"), TIME),
        "n_rows": pl.Int64(),
        **{
            f"{total} {name}": pl.Int64() if total == "n" else pl.Float64()
            for name in names
            for total in _TOTALS
        },
    }
    return read_frame(rows.connection, query, schema).sort(list(schema))
