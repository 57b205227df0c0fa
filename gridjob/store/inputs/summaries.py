"""What the database sums up of the large feeds, so that their rows need not leave it."""

from collections.abc import Sequence
from datetime import datetime

import polars as pl
from psycopg import sql

from gridjob.inputs import READINGS, WEATHER_FORECAST
from gridjob.settings import Settings
from gridjob.states.activity import MOST_ROWS
from gridjob.states.clock import TICK
from gridjob.states.columns import is_wanted
from gridjob.states.knowledge import delays
from gridjob.states.records import reading_keys, window_edges
from gridjob.store.frames import COLUMN_TYPES, TIME, read_frame
from gridjob.store.inputs.sources import Rows

_ACTIVITY = {
    "area": pl.String(),
    **dict.fromkeys(("first_at", "last_at", "recorded_at"), TIME),
    **dict.fromkeys(("n_active", "n_rows"), pl.Int64()),
}
# Features are float32. PostgreSQL refuses to round to one what is too small or too large for it.
_SINGLE = "CASE WHEN abs({0}) < 1e-37 THEN 0 WHEN abs({0}) < 3.4e38 THEN {0}::float4::float8 END"


def read_activity(
    rows: Rows, feeders: pl.DataFrame, times: Sequence[datetime], settings: Settings
) -> pl.DataFrame:
    """See Records.activity. It serves each of the rising times. `feeders` is from `districts`."""
    feed = rows.table
    numbers = [
        rows.column(name)
        for name, kind in rows.columns.items()
        if feed in (*READINGS, WEATHER_FORECAST)
        and kind == "number"
        and is_wanted(name, settings.features)
    ]
    if numbers:
        rows = rows.where(sql.SQL("coalesce({}) IS NOT NULL").format(_list(*numbers)))
    # The feeders travel with the query, since a source may be in another database.
    listed = sql.SQL(
        """
        JOIN unnest({}::text[], {}::text[], {}::timestamptz[]) WITH ORDINALITY
        AS feeder (id, area, since, place) ON owner = id AND (at < since) IS NOT TRUE
        """
    ).format(*(feeders[name].to_list() for name in ("feeder_id", "area", "in_service_from")))
    # The day leads every sort, as rows mostly come in order of time. Sums of int are the quickest.
    query = sql.SQL(
        """
        SELECT area, min(first_at), max(last_at), CASE WHEN known > 0 THEN max(recorded_at) END,
               count(*) FILTER (WHERE so_far = n),
               sum(least(so_far, {most}) - least(so_far - n, {most}))::bigint
        FROM (
            SELECT {area} AS area, day, known, min(at) AS first_at, max(at) AS last_at,
                   max(recorded_at) AS recorded_at, count(*) AS n,
                   sum(count(*)::int) OVER (
                       PARTITION BY day, {unit} ORDER BY known ROWS UNBOUNDED PRECEDING
                   ) AS so_far
            FROM (
                SELECT {owner} AS owner, {at} AS at, date_bin('24 hours', {at}, 'epoch') AS day,
                       {recorded_at} AS recorded_at, {known} AS known {source}
            ) AS each_row {listed}
            GROUP BY day, {unit}, known, {area}
        ) AS each_owner
        GROUP BY day, area, known
        """
    ).format(
        most=MOST_ROWS,
        area=sql.SQL("owner" if feed.is_by_area else "area"),
        unit=sql.SQL("owner" if feed.is_by_area else "area" if feed in READINGS else "place"),
        owner=rows.column(feed.owner),
        at=rows.clock.value,
        recorded_at=rows.column("recorded_at"),
        known=first_to_know(rows, times, settings),
        source=rows.source,
        listed=sql.SQL("") if feed.is_by_area else listed,
    )
    return read_frame(rows.connection, query, _ACTIVITY).sort(list(_ACTIVITY))


def first_to_know(rows: Rows, times: Sequence[datetime], settings: Settings) -> sql.Composable:
    """How many of the times are too early to know a row."""
    # An interval with days in it would be added by way of the calendar, which is slow.
    last_unknown = (
        sql.SQL("{} + interval {}").format(
            rows.fields[name].value, f"{(delay - TICK).total_seconds():.6f} seconds"
        )
        for name, delay in delays(rows.table, settings).items()
    )
    return sql.SQL("width_bucket(greatest({}), {})").format(_list(*last_unknown), list(times))


def read_readings(
    rows: Rows, times: Sequence[datetime], settings: Settings
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A feed of readings in groups, and the groups' totals. See Records."""
    feed = rows.table
    kinds = {
        name: kind
        for name, kind in rows.columns.items()
        if name in feed.columns or (kind != "time" and is_wanted(name, settings.features))
    }
    keys = reading_keys(feed, [name for name in kinds if kinds[name] == "text"], kinds, settings)
    edges = window_edges(times)

    cleaned, groups, highest, totals = [], ["bucket", "known"], [], {"n_rows": "count(*)"}
    for place, (name, kind) in enumerate(kinds.items()):
        is_summed = kind == "number" and name not in keys
        column = single(rows, name) if is_summed else rows.column(name)
        cleaned.append(column + sql.SQL(f" AS c{place}"))
        highest.append(f"c{place}" if name in keys else f"max(c{place})")
        if name in keys:
            groups.append(f"c{place}")
        if is_summed:
            totals |= {
                f"sum {name}": f"coalesce(sum(c{place}), 0)",
                f"n {name}": f"count(c{place})",
            }
    # OFFSET 0 has each column cleaned once, not once for each aggregate.
    query = sql.SQL(
        f"""
        SELECT {", ".join([*highest, *totals.values()])}
        FROM (SELECT {{}}, width_bucket({{}}, {{}}) AS bucket, {{}} AS known {{}} OFFSET 0) AS q
        GROUP BY {", ".join(groups)}
        """
    )
    types = [COLUMN_TYPES[kind] for kind in kinds.values()]
    types += [pl.Float64 if name.startswith("sum") else pl.UInt32 for name in totals]
    schema = {str(place): kind for place, kind in enumerate(types)}

    # Times that are past a row, but too early to know it.
    known = sql.SQL("CASE WHEN {0} > {1} THEN {2} - width_bucket({1}, {3}) ELSE 0 END").format(
        rows.fields["recorded_at"].value,
        rows.clock.value,
        first_to_know(rows, times, settings),
        list(times),
    )

    part = rows.since(edges[0]).before(edges[-1])
    statement = query.format(_list(*cleaned), rows.clock.value, edges, known, part.source)
    columns = read_frame(rows.connection, statement, schema).sort(list(schema)).get_columns()
    return (
        pl.DataFrame(dict(zip(kinds, columns[: len(kinds)], strict=True))),
        pl.DataFrame(dict(zip(totals, columns[len(kinds) :], strict=True))),
    )


def single(rows: Rows, name: str) -> sql.Composable:
    """A column of numbers, as features hold them."""
    return sql.SQL(_SINGLE).format(rows.fields[name].number)


def _list(*parts: sql.Composable) -> sql.Composable:
    return sql.SQL(", ").join(parts)
