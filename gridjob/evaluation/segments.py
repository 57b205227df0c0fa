"""The parts of the record that are judged on their own."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from gridjob.arrays import Ints, Mask
from gridjob.inputs import FEEDER
from gridjob.settings import Settings
from gridjob.states.columns import places

ALL = "all"
RECENT = "last_12_months"
ORDINARY = "without_major_events"
NO_WORK = "without_work"  # no job or inspection on the feeder within the horizon
LIVE, BACKFILLED = "live", "backfilled"
# By their months, which read the same in both hemispheres.
SEASONS = tuple(f"season={months}" for months in ("Dec-Feb", "Mar-May", "Jun-Aug", "Sep-Nov"))
# Segments are numbered in this order, and those of feeders follow.
OF_ANY_FEEDER = (ALL, ORDINARY, NO_WORK, LIVE, BACKFILLED, *SEASONS)

MOST_DISTRICTS = 40
MOST_CATEGORIES = 8
MOST_CATEGORY_COLUMNS = 4


def slot_segments(is_live: Mask, months: Ints) -> Ints:
    """For each slot, the numbers of the segments to which all of it belongs."""
    number = OF_ANY_FEEDER.index
    origin = np.where(is_live, number(LIVE), number(BACKFILLED))
    season = number(SEASONS[0]) + (months + 1) % 12 // 3
    return np.column_stack([np.full(len(months), number(ALL)), origin, season])


@dataclass(frozen=True)
class FeederSegments:
    names: tuple[str, ...]  # of all segments, by number
    numbers: Ints  # by feeder and column of the register, or -1
    members: Mask  # by segment and feeder


def feeder_segments(feeders: pl.DataFrame, is_listed: Mask, settings: Settings) -> FeederSegments:
    """Feeders that are not listed yet have no say in them, and belong to none."""
    columns = _labels(feeders.filter(is_listed), settings)
    names = (*OF_ANY_FEEDER, *pl.concat(columns).drop_nulls().unique().sort())
    numbers = np.full((feeders.height, len(columns)), -1)
    numbers[is_listed] = np.column_stack([places(column, names) for column in columns])
    members = (np.arange(len(names))[:, None, None] == numbers.T).any(axis=1)
    members[: len(OF_ANY_FEEDER)] = is_listed
    return FeederSegments(names, numbers, members)


def _labels(feeders: pl.DataFrame, settings: Settings) -> list[pl.Series]:
    """For the district and each asset category, a column of segment names."""
    categories = [
        name
        for name, kind in feeders.schema.items()
        if kind == pl.String
        and name not in (*FEEDER.columns, *settings.features.ignore, *settings.features.numeric)
        and name not in ("season", "district")
        and 2 <= feeders[name].drop_nulls().n_unique() <= MOST_CATEGORIES
    ]
    columns = []
    for name in "district", *categories[:MOST_CATEGORY_COLUMNS]:
        sizes = feeders[name].rename("value").drop_nulls().value_counts()
        largest = sizes.sort("count", "value", descending=[True, False])["value"][:MOST_DISTRICTS]
        label = f"{name}=" + feeders[name]
        columns.append(label.set(~feeders[name].is_in(largest.to_list()).fill_null(False), None))
    return columns
