"""Earlier moments from records that were read once, just as if each had been read on its own."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl

from gridjob.arrays import Ints, Mask
from gridjob.inputs import (
    ASSET_CHANGE,
    FEED_NAMED,
    FEEDER,
    FEEDS,
    INSPECTION,
    SUCCESSION,
    Feed,
)
from gridjob.settings import Settings
from gridjob.states.activity import activity_known_from
from gridjob.states.assets import assets_at
from gridjob.states.clock import DAY, column_ticks, day_number, ticks
from gridjob.states.knowledge import known_at, known_from, without_later_times
from gridjob.states.records import Records, reading_keys, window_edges
from gridjob.states.state import State


def rewound_with(records: Records, state: State, settings: Settings) -> tuple[Records, State]:
    """The records at the time of one of their states, and that state placed among its feeders."""
    is_listed = known_at(FEEDER, state.after_work.fleet.table, state.as_of, settings)
    if not is_listed.all():
        coverage = {
            name: replace(own, areas=own.areas.filter(is_listed))
            for name, own in state.coverage.items()
        }
        places = np.cumsum(is_listed.to_numpy())[state.places] - 1
        state = replace(state, places=places, coverage=coverage)
    return rewound(records, state.as_of, settings), state


def rewound(
    records: Records, as_of: datetime, settings: Settings, times: Collection[datetime] = ()
) -> Records:
    """The records as the store would hand them over for `as_of` and these earlier `times`."""
    moments, now = sorted({as_of, *times}), ticks(as_of)
    if records.activity or as_of > records.as_of:
        for moment in moments:
            records.require(moment)
    tables, totals, activity = dict(records.tables), {}, {}
    tables |= assets_at(tables[FEEDER.name], tables[ASSET_CHANGE.name], as_of, settings)
    for table in (table for table in (INSPECTION, SUCCESSION) if table.name in tables):
        rows = tables[table.name]
        rows = _only(rows, known_from(table, rows, settings) <= now)
        tables[table.name] = without_later_times(table, rows, as_of)
    for feed in (feed for feed in FEEDS if feed.name in tables):
        name, rows = feed.name, tables[feed.name]
        is_recent = column_ticks(rows[feed.clock]) >= ticks(moments[0]) - ticks(feed.lookback)
        needed = (known_from(feed, rows, settings) <= now) & is_recent
        tables[name] = without_later_times(feed, _only(rows, needed), as_of)
        if name in records.totals:
            own = _only(records.totals[name], needed)
            tables[name], totals[name] = _regrouped(feed, tables[name], own, moments, settings)
    for name, parts in records.activity.items():
        activity[name] = _by_day(FEED_NAMED[name], parts, moments, settings)
    days = {}
    for name, parts in records.weather_days.items():
        feed = FEED_NAMED[name]
        first = day_number((moments[0] - feed.lookback).astimezone(settings.zone).date())
        is_recent = parts["issue_day" if feed.subject else "day"].to_numpy() >= first
        days[name] = _only(parts, (known_from(feed, parts, settings) <= now) & is_recent)
    return Records(as_of, tables, activity, frozenset(moments), totals, days)


def _only(rows: pl.DataFrame, kept: Mask) -> pl.DataFrame:
    return rows if kept.all() else rows.filter(pl.Series(kept))


def _too_early(known_from: Ints, moments: Sequence[datetime]) -> pl.Series:
    """How many of the rising moments are too early to know each row."""
    return pl.Series("\0known", np.searchsorted([ticks(at) for at in moments], known_from))


def _by_day(
    feed: Feed, parts: pl.DataFrame, moments: Sequence[datetime], settings: Settings
) -> pl.DataFrame:
    """The parts of each day that only other moments' knowledge kept apart, joined."""
    if parts.is_empty():
        return parts
    early = _too_early(activity_known_from(feed, parts, settings), moments)
    day = pl.Series("day", column_ticks(parts["first_at"]) // DAY)
    days = (
        parts.hstack([early, day])
        .lazy()
        .filter(pl.col(early.name) < len(moments))
        .group_by("area", early.name, day.name)
        .agg(pl.min("first_at"), pl.max("last_at", "recorded_at"), pl.sum("n_active", "n_rows"))
        .with_columns(pl.when(pl.col(early.name) > 0).then("recorded_at"))
    )
    return days.collect(engine="in-memory")[parts.columns]


def _regrouped(
    feed: Feed,
    rows: pl.DataFrame,
    totals: pl.DataFrame,
    moments: Sequence[datetime],
    settings: Settings,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Groups that only other moments' windows and knowledge kept apart, joined."""
    if rows.is_empty():
        return rows, totals
    texts = [column for column, kind in rows.schema.items() if kind == pl.String]
    keys = reading_keys(feed, texts, rows.columns, settings)
    edges = [ticks(edge) for edge in window_edges(moments)]
    # No column's name holds a zero byte, so these cannot collide with the user's.
    window = pl.Series("\0window", np.searchsorted(edges, column_ticks(rows[feed.clock]), "right"))
    early = _too_early(known_from(feed, rows, settings), moments)
    sums = {name: f"\0{name}" for name in totals.columns}
    groups = (
        rows.hstack([window, early, *totals.rename(sums)])
        .group_by(*keys, window.name, early.name)
        .agg(
            *(pl.col(name).max() for name in rows.columns if name not in keys),
            *(pl.col(name).sum() for name in sums.values()),
        )
        .sort(*rows.columns, *sums.values())  # as the store does
    )
    return groups[rows.columns], pl.DataFrame({name: groups[own] for name, own in sums.items()})
