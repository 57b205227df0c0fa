"""Earlier moments from records that were read once, just as if each had been read on its own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from gridjob.inputs import (
    ASSET_CHANGE,
    FEED_NAMED,
    FEEDER,
    FEEDS,
    INSPECTION,
    READING_WINDOWS,
    SUCCESSION,
    Feed,
)
from gridjob.settings import Settings
from gridjob.states.activity import activity_known_from
from gridjob.states.assets import assets_at
from gridjob.states.build import build_states
from gridjob.states.clock import day_number, ticks
from gridjob.states.features import Feature
from gridjob.states.knowledge import known_at, without_later_times
from gridjob.states.records import Records, reading_keys
from gridjob.states.state import State


def at_each(
    records: Records, settings: Settings, times: Sequence[datetime], features: tuple[Feature, ...]
) -> Iterator[tuple[Records, State]]:
    """The records and the state at each time."""
    for state in build_states(records, settings, times, features):
        yield rewound_with(records, state, settings)


def rewound_with(records: Records, state: State, settings: Settings) -> tuple[Records, State]:
    """The records at the time of one of their states, and that state placed among its feeders."""
    feeders = records.tables[FEEDER.name].select("feeder_id", "in_service_from").sort("feeder_id")
    is_listed = known_at(FEEDER, feeders, state.as_of, settings)
    if not is_listed.all():
        coverage = {
            name: replace(own, areas=own.areas.filter(is_listed))
            for name, own in state.coverage.items()
        }
        places = np.cumsum(is_listed.to_numpy())[state.places] - 1
        state = replace(state, places=places, coverage=coverage)
    return rewound(records, state.as_of, settings), state


def rewound(records: Records, as_of: datetime, settings: Settings) -> Records:
    """The records as the store would hand them over at `as_of`."""
    if records.activity or as_of > records.as_of:
        records.require(as_of)
    tables, totals, activity = dict(records.tables), {}, {}
    tables |= assets_at(tables[FEEDER.name], tables[ASSET_CHANGE.name], as_of, settings)
    for table in (table for table in (INSPECTION, SUCCESSION) if table.name in tables):
        rows = tables[table.name]
        rows = rows.filter(known_at(table, rows, as_of, settings))
        tables[table.name] = without_later_times(table, rows, as_of)
    for feed in (feed for feed in FEEDS if feed.name in tables):
        name, rows = feed.name, tables[feed.name]
        needed = known_at(feed, rows, as_of, settings) & (rows[feed.clock] >= as_of - feed.lookback)
        tables[name] = without_later_times(feed, rows.filter(needed), as_of)
        if name in records.totals:
            own = records.totals[name].filter(needed)
            tables[name], totals[name] = _regrouped(feed, tables[name], own, as_of, settings)
    for name, parts in records.activity.items():
        is_known = activity_known_from(FEED_NAMED[name], parts, settings) <= ticks(as_of)
        activity[name] = _by_day(parts.filter(is_known))
    days = {}
    for name, parts in records.weather_days.items():
        feed = FEED_NAMED[name]
        first = day_number((as_of - feed.lookback).astimezone(settings.zone).date())
        is_recent = parts["issue_day" if feed.subject else "day"] >= first
        days[name] = parts.filter(known_at(feed, parts, as_of, settings) & is_recent)
    return Records(as_of, tables, activity, {as_of}, totals, days)


def _by_day(activity: pl.DataFrame) -> pl.DataFrame:
    """The parts of each day that other moments' knowledge kept apart, joined."""
    days = activity.group_by("area", day=pl.col("first_at").dt.date())
    joined = days.agg(pl.min("first_at"), pl.max("last_at"), pl.sum("n_active", "n_rows"))
    return joined.with_columns(recorded_at=pl.lit(None, activity["recorded_at"].dtype))[
        activity.columns
    ]


def _regrouped(
    feed: Feed, rows: pl.DataFrame, totals: pl.DataFrame, as_of: datetime, settings: Settings
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Groups that other moments' windows kept apart, joined."""
    texts = [column for column, kind in rows.schema.items() if kind == pl.String]
    keys = reading_keys(feed, texts, rows.columns, settings)
    windows = [pl.col(feed.clock) >= as_of - timedelta(days=days) for days in READING_WINDOWS]
    # No column's name holds a zero byte, so these cannot collide with the user's.
    sums = {name: f"\0{name}" for name in totals.columns}
    groups = (
        rows.hstack(totals.rename(sums))
        .group_by(*keys, pl.sum_horizontal(windows).alias("\0"))
        .agg(
            *(pl.col(name).max() for name in rows.columns if name not in keys),
            *(pl.col(name).sum() for name in sums.values()),
        )
    )
    return groups[rows.columns], pl.DataFrame({name: groups[own] for name, own in sums.items()})
