"""The faults to expect on each of the next days, and how those forecasts held up."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import polars as pl
import sqlalchemy as sa

from gridjob.store.database import Connection
from gridjob.store.definitions import View, key, required, table
from gridjob.store.evaluations.views import counted_as
from gridjob.store.frames import read_frame, write_frame
from gridjob.store.planning.losses import RANGE_COMMENTS

DAY_OUTLOOK = table(
    "day_outlook",
    key("slot_id", sa.Integer),
    key("area_kind", sa.Text),
    key("area", sa.Text),  # empty for the grid, and for the feeders that name no district
    required("first_day", sa.Date),
    required("starts_mid_day", sa.Boolean),
    # For each day:
    required("expected", sa.ARRAY(sa.REAL)),
    required("low", sa.ARRAY(sa.Integer)),
    required("high", sa.ARRAY(sa.Integer)),
    required("range_chance", sa.ARRAY(sa.REAL)),
    required("usual", sa.ARRAY(sa.REAL)),
    required("has_weather_forecast", sa.ARRAY(sa.Boolean)),
)
# Unknown and unsettled days have no row.
OBSERVED_DAY = table(
    "observed_day",
    key("day", sa.Date),
    key("area_kind", sa.Text),
    key("area", sa.Text),
    required("faults", sa.Integer),
    required("settings_hash", sa.Text),  # by which they were counted
)

BAD_DAY = "at least twice the usual faults, and at least one more than usual"
_IS_BAD = "d.expected >= greatest(2 * d.usual, d.usual + 1)"

_COLUMNS = f"""
    s.as_of, a.first_day + d.n::int - 1 AS day,
    CASE WHEN a.area_kind = 'district' THEN a.area END AS district,
    d.expected::float8 AS expected_faults, d.low AS faults_low, d.high AS faults_high,
    d.usual::float8 AS usual_faults, d.has_weather_forecast, d.n::int AS days_ahead,
    {_IS_BAD} AS is_bad_day, d.range_chance::float8
"""
_DAYS = """
    gridjob_store.slot s JOIN gridjob_store.day_outlook a USING (slot_id)
    CROSS JOIN unnest(a.expected, a.low, a.high, a.range_chance, a.usual, a.has_weather_forecast)
        WITH ORDINALITY AS d(expected, low, high, range_chance, usual, has_weather_forecast, n)
"""
_COMMENTS = RANGE_COMMENTS | {
    "day": "The local day. For a slot after midnight, the first is what is left of its day.",
    "district": "Null for the whole grid, and empty for the feeders that name no district.",
    "expected_faults": "The expected number of faults on that day.",
    "usual_faults": "The same in the usual weather of the season.",
    "has_weather_forecast": "Whether a weather forecast was used for any of these feeders.",
    "days_ahead": "1 for the day that begins at the slot, up to 7.",
    "is_bad_day": f"True if the forecast is for {BAD_DAY}.",
    "range_chance": "The chance that the range holds. Counts are whole, so it is 90% or more.",
}
_JOINED = ("settings", "slot", "day_outlook", "observed_day")


def _deviance(expected: str) -> str:
    return f"""2 * avg({expected} - observed_faults + observed_faults
                       * ln(greatest(observed_faults, 1) / greatest({expected}, 1e-9)))"""


VIEWS = (
    View(
        "daily_outlook",
        "Faults to expect: one row per slot, day ahead, and district or grid.",
        f"SELECT {_COLUMNS} FROM {_DAYS} WHERE s.is_current",
        _COMMENTS,
    ),
    View(
        "outlook_outcome",
        "The rows of daily_outlook whose whole day is known and settled, with what happened.",
        f"""
        SELECT {_COLUMNS}, o.faults AS observed_faults, s.is_live
        FROM {_DAYS}
        JOIN gridjob_store.observed_day o
          ON (o.day, o.area_kind, o.area) = (a.first_day + d.n::int - 1, a.area_kind, a.area)
        WHERE s.is_current AND NOT (a.starts_mid_day AND d.n = 1)
          AND (s.settings_hash, o.settings_hash) IN (
              SELECT made.settings_hash, judged.settings_hash
              FROM gridjob_store.settings made, gridjob_store.settings judged
              WHERE {counted_as("made.document")} = {counted_as("judged.document")}
                AND made.document -> 'timezone' IS NOT DISTINCT FROM judged.document -> 'timezone')
        """,
        _COMMENTS
        | {
            "observed_faults": "The counted faults that began on that day.",
            "is_live": "True if the slot was published on schedule.",
        },
    ),
    View(
        "outlook_calibration",
        "How daily_outlook has held up: one row per scope and number of days ahead.",
        f"""
        SELECT *, 1 - deviance / nullif(usual_deviance, 0) AS skill_vs_usual FROM (
            SELECT CASE WHEN district IS NULL THEN 'grid' ELSE 'district' END AS scope, days_ahead,
                   min(day) AS first_day, max(day) AS last_day, count(*) AS n_forecasts,
                   count(*) FILTER (WHERE has_weather_forecast) AS n_with_weather_forecast,
                   sum(observed_faults) AS observed_faults, sum(expected_faults) AS expected_faults,
                   sum(observed_faults) / nullif(sum(expected_faults), 0) AS observed_expected,
                   avg((observed_faults BETWEEN faults_low AND faults_high)::int)::float8
                       AS share_in_range,
                   avg((observed_faults > faults_high)::int)::float8 AS share_above_range,
                   avg(range_chance) AS range_chance,
                   {_deviance("expected_faults")} AS deviance,
                   {_deviance("usual_faults")} AS usual_deviance
            FROM gridjob.outlook_outcome GROUP BY 1, 2
        ) sums
        """,
        {
            "scope": "grid, or district for the districts' forecasts together.",
            "days_ahead": _COMMENTS["days_ahead"],
            "first_day": "The first day judged.",
            "last_day": "The last day judged.",
            "n_forecasts": "How many rows of outlook_outcome were judged.",
            "n_with_weather_forecast": "How many of them used a weather forecast.",
            "observed_faults": "The faults that came.",
            "expected_faults": "The faults that were expected.",
            "observed_expected": "The one over the other. Above 1, the outlook was too low.",
            "share_in_range": "How often the count fell from faults_low to faults_high.",
            "share_above_range": "How often it was higher. It should be 5% or less.",
            "range_chance": "What share_in_range should be: 90%, or more where counts are small.",
            "deviance": "The mean Poisson deviance of expected_faults. Lower is better.",
            "usual_deviance": "The same for usual_faults.",
            "skill_vs_usual": "The share of usual_deviance that the outlook removed.",
        },
    ),
)

DAYS_OF_SLOT = """
    SELECT * FROM gridjob.daily_outlook WHERE as_of = %(as_of)s ORDER BY district NULLS FIRST, day
"""
CALIBRATION = "SELECT * FROM gridjob.outlook_calibration ORDER BY scope DESC, days_ahead"


def days_of_slot(connection: Connection, as_of: datetime) -> list[Any]:
    return connection.execute(DAYS_OF_SLOT, {"as_of": as_of}).fetchall()


def replace_observed(connection: Connection, days: pl.DataFrame, settings_hash: str) -> None:
    """Only the days that differ are written again."""
    days = days.with_columns(settings_hash=pl.lit(settings_hash))
    query = f"SELECT {', '.join(days.columns)} FROM gridjob_store.observed_day"
    both = pl.concat([days, read_frame(connection, query, days.schema)])
    changed = both.filter(both.is_unique())["day"].unique().to_list()
    is_changed = OBSERVED_DAY.c.day == sa.any_(sa.literal(changed, sa.ARRAY(sa.Date)))
    connection.core.execute(OBSERVED_DAY.delete().where(is_changed))
    write_frame(connection, OBSERVED_DAY, days.filter(pl.col("day").is_in(changed)))
    analyse(connection, ["settings"])  # too small a table for autovacuum ever to do it


def analyse(connection: Connection, tables: Sequence[str] = _JOINED) -> None:
    """Without statistics, outlook_outcome tries every observed day against every slot."""
    names = ", ".join(f"gridjob_store.{name}" for name in tables)
    connection.execute(f"ANALYZE (SKIP_LOCKED) {names}")
