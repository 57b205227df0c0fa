"""The rows of a feed that count towards its health, added up by UTC day and area."""

from collections.abc import Mapping

import polars as pl

from gridjob.arrays import Ints
from gridjob.inputs import ASSET_CHANGE, FEEDER, READINGS, Feed
from gridjob.settings import Settings
from gridjob.states.assets import AssetHistory
from gridjob.states.clock import EARLIEST
from gridjob.states.knowledge import known_from

# Of one feeder's rows on one day. A chattering relay says nothing about its district.
MOST_ROWS = 10


def districts(tables: Mapping[str, pl.DataFrame], settings: Settings) -> pl.DataFrame:
    """feeder_id, area and service dates, in order of id.

    A feeder stays with its first district, so that no later change moves rows already counted.
    """
    history = AssetHistory(tables[FEEDER.name], tables[ASSET_CHANGE.name], settings)
    first = history.feeders_at(EARLIEST - 1, only="district").sort("feeder_id")
    area = pl.col("district").fill_null("")
    return first.select("feeder_id", "in_service_from", "in_service_to", area=area)


def activity_known_from(feed: Feed, activity: pl.DataFrame, settings: Settings) -> Ints:
    return known_from(feed, activity.rename({"first_at": feed.clock}), settings)


def activity(
    feed: Feed, rows: pl.DataFrame, feeders: pl.DataFrame, settings: Settings
) -> pl.DataFrame:
    """See Records.activity. Here each row stands for itself. `feeders` is from `districts`."""
    at = pl.col(feed.clock)
    rows = rows.select(feed.owner, at, "recorded_at")
    if feed.is_by_area:
        rows = rows.with_columns(area=feed.owner)
    else:
        rows = rows.join(feeders, on="feeder_id")
        rows = rows.filter((at >= pl.col("in_service_from")).fill_null(True))
    rows = rows.sort(pl.Series(known_from(feed, rows, settings)))
    place = pl.int_range(pl.len()).over("area" if feed in READINGS else feed.owner, at.dt.date())
    return rows.select(
        "area",
        first_at=at,
        last_at=at,
        recorded_at="recorded_at",
        n_active=(place == 0).cast(pl.Int64),
        n_rows=(place < MOST_ROWS).cast(pl.Int64),
    )
