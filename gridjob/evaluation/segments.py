"""The parts of the record that are judged on their own."""

import polars as pl

from gridjob.inputs import FEEDER
from gridjob.settings import Settings

ALL = "all"
RECENT = "last_12_months"
ORDINARY = "without_major_events"
NO_WORK = "without_work"  # no job or inspection on the feeder within the horizon
LIVE, BACKFILLED = "live", "backfilled"
# By their months, which read the same in both hemispheres.
SEASONS = tuple(f"season={months}" for months in ("Dec-Feb", "Mar-May", "Jun-Aug", "Sep-Nov"))
OF_SLOTS = (LIVE, BACKFILLED, *SEASONS)

MOST_DISTRICTS = 40
MOST_CATEGORIES = 8
MOST_CATEGORY_COLUMNS = 4


def slot_segments() -> dict[str, pl.Expr]:
    """The segments to which a whole slot belongs, from its is_live and month."""
    season = (pl.col("month") + 1) % 12 // 3
    return {
        "segment_origin": pl.when("is_live").then(pl.lit(LIVE)).otherwise(pl.lit(BACKFILLED)),
        "segment_season": season.replace_strict(dict(enumerate(SEASONS))),
    }


def feeder_segments(feeders: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """feeder_id, and for the district and each asset category a column of segment names."""
    categories = [
        name
        for name, kind in feeders.schema.items()
        if kind == pl.String
        and name not in (*FEEDER.columns, *settings.features.ignore, *settings.features.numeric)
        and name not in ("season", "district")
        and 2 <= feeders[name].drop_nulls().n_unique() <= MOST_CATEGORIES
    ]
    columns = []
    for number, name in enumerate(["district", *categories[:MOST_CATEGORY_COLUMNS]]):
        sizes = feeders[name].rename("value").drop_nulls().value_counts()
        largest = sizes.sort("count", "value", descending=[True, False])["value"][:MOST_DISTRICTS]
        label = (f"{name}=" + feeders[name]).alias(f"segment_{number}")
        columns.append(label.set(~feeders[name].is_in(largest.to_list()).fill_null(False), None))
    return feeders.select("feeder_id").with_columns(columns)
