"""What the database sums up of the large feeds, so that their rows need not leave it."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import polars as pl
from psycopg import sql

from gridjob.inputs import InputTable
from gridjob.settings import Features, Settings
from gridjob.states.features import ID_NAME
from gridjob.states.lookback import READING_WINDOWS
from gridjob.states.records import reading_keys
from gridjob.store.database import value
from gridjob.store.extent import end_of
from gridjob.store.frames import COLUMN_TYPES, TIME, read_frame
from gridjob.store.sources import Inputs, Rows

_OUTLINE = {"first_at": TIME, "last_at": TIME, "recorded_at": TIME}
_SEEKS_IN_A_SCAN = 2000
_EDGES_AT_ONCE = 8
# Features are float32. PostgreSQL refuses to round to one what is too small or too large for it.
_SINGLE = "CASE WHEN abs({0}) < 1e-37 THEN 0 WHEN abs({0}) < 3.4e38 THEN {0}::float4::float8 END"


def read_activity(inputs: Inputs, feed: InputTable, *times: datetime) -> pl.DataFrame:
    """A feed's outline, for `coverage` at each of the rising times. See Records.activity."""
    rows = inputs.rows(feed, times[0])
    query = _whole_days(rows)
    if len(times) > 1:
        rows, settings = inputs.rows(feed, times[-1]), inputs.settings
        deadline = times[0] + settings.schedule.wait_for_data
        late = rows.before(times[0]).where(rows.fields["recorded_at"].compared(">", deadline))
        for part in rows.since(times[0]), late:
            query = sql.SQL("({}) UNION ALL ").format(query) + _by_day(
                part, part.column("recorded_at"), _first_to_know(part, times, settings)
            )
    return read_frame(rows.connection, query, _OUTLINE).sort(pl.all())


def _day(moment: sql.Composable) -> sql.Composable:
    return sql.SQL("date_bin('24 hours', {}, 'epoch')").format(moment)


def _by_day(rows: Rows, recorded: sql.Composable, *keys: sql.Composable) -> sql.Composable:
    return sql.SQL("SELECT min({0}), max({0}), max({1}) {2} GROUP BY {3}").format(
        rows.clock.value, recorded, rows.source, _list(_day(rows.clock.value), *keys)
    )


def _whole_days(rows: Rows) -> sql.Composable:
    """With an index on time, two look-ups a day replace reading years of rows."""
    midnight = sql.SQL("({} + '24 hours')").format(_day(sql.SQL("gridjob_day.first_at")))
    stepping = sql.SQL(
        """
        WITH RECURSIVE gridjob_day (first_at) AS (
            SELECT ({}) UNION ALL SELECT ({}) FROM gridjob_day WHERE first_at IS NOT NULL
        )
        SELECT first_at, ({}), NULL::timestamptz FROM gridjob_day WHERE first_at IS NOT NULL
        """
    ).format(
        end_of(rows, "ASC"),
        end_of(rows.since(midnight), "ASC"),
        end_of(rows.before(midnight), "DESC"),
    )
    return stepping if _is_worth_seeking(rows) else _by_day(rows, sql.SQL("NULL::timestamptz"))


def _is_worth_seeking(rows: Rows) -> bool:
    """Whether the planner finds the last row for a tiny part of the cost of reading them all.

    It takes an index on time and many rows. The answer changes a query's speed, never its result.
    """

    def cost(query: sql.Composable) -> float:
        (plan,) = value(rows.connection, sql.SQL("EXPLAIN (FORMAT json) {}").format(query))
        return plan["Plan"]["Total Cost"]

    return _SEEKS_IN_A_SCAN * cost(end_of(rows, "DESC")) < cost(
        sql.SQL("SELECT {}").format(rows.source)
    )


def _first_to_know(rows: Rows, times: Sequence[datetime], settings: Settings) -> sql.Composable:
    """How many of the times are too early to know a row."""
    delay = settings.schedule.wait_for_data + timedelta(microseconds=1)
    return sql.SQL("width_bucket(greatest({}, {} - {}), {})").format(
        rows.clock.value, rows.fields["recorded_at"].value, delay, list(times)
    )


def read_readings(
    rows: Rows, times: Sequence[datetime], settings: Settings
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A feed of readings in groups, and the groups' totals. See Records."""
    feed = rows.table
    kinds = {
        name: kind
        for name, kind in rows.columns.items()
        if name in feed.columns or (kind != "time" and _is_wanted(name, settings.features))
    }
    keys = reading_keys(feed, [name for name in kinds if kinds[name] == "text"], kinds, settings)
    starts = {time - timedelta(days=days) for time in times for days in READING_WINDOWS}
    edges = sorted({*times, *starts})

    cleaned, groups, highest, totals = [], ["bucket", "known"], [], {"n_rows": "count(*)"}
    for place, (name, kind) in enumerate(kinds.items()):
        is_summed = kind == "number" and name not in keys
        column = (
            sql.SQL(_SINGLE).format(rows.fields[name].number) if is_summed else rows.column(name)
        )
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
        _first_to_know(rows, times, settings),
        list(times),
    )

    # A few edges at a time, the groups fit in the server's memory. That needs an index.
    step = _EDGES_AT_ONCE if len(edges) > _EDGES_AT_ONCE and _is_worth_seeking(rows) else len(edges)
    frames = []
    for first in range(0, len(edges) - 1, step):
        some = edges[first : first + step + 1]
        part = rows.since(some[0]).before(some[-1])
        statement = query.format(_list(*cleaned), rows.clock.value, some, known, part.source)
        frames.append(read_frame(rows.connection, statement, schema))
    columns = pl.concat(frames).get_columns()
    return (
        pl.DataFrame(dict(zip(kinds, columns[: len(kinds)], strict=True))),
        pl.DataFrame(dict(zip(totals, columns[len(kinds) :], strict=True))),
    )


def _is_wanted(column: str, chosen: Features) -> bool:
    """An id would keep every reading in a group of its own, and teach nothing."""
    is_declared = column in (*chosen.numeric, *chosen.nominal)
    return column not in chosen.ignore and (is_declared or not ID_NAME.search(column))


def _list(*parts: sql.Composable) -> sql.Composable:
    return sql.SQL(", ").join(parts)
