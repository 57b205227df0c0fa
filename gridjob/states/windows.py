"""Counts, means and latest values of a feed's rows in the days before a moment."""

from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gridjob.arrays import Floats, Ints, Mask
from gridjob.inputs import READING_WINDOWS
from gridjob.states.clock import DAY, EARLIEST
from gridjob.states.columns import column_of, places
from gridjob.states.coverage import Coverage
from gridjob.states.features import Feature
from gridjob.states.fleet import Fleet, Values, encoded
from gridjob.states.timeline import Timeline

SURGE_HALF_LIVES = 6
_CHATTER = 20
# What is left of a count when shares that add up to one are taken from it.
_ROUNDING = 1e-9


class Events(NamedTuple):
    """The rows of some feeders in a window, in order of time."""

    rows: Ints
    feeder: Ints  # a place among those feeders
    at: Ints
    weight: Floats


def _among(rows: slice | Ints, chosen: Ints) -> Ints:
    return chosen + rows.start if isinstance(rows, slice) else rows[chosen]


class Windows:
    def __init__(
        self,
        timeline: Timeline,
        totals: pl.DataFrame | None,
        features: Sequence[Feature],
        fleet: Fleet,
    ) -> None:
        if totals is not None and not {feature.days for feature in features} <= {*READING_WINDOWS}:
            raise ValueError(f"Readings are summed up over {READING_WINDOWS} days only.")
        self._timeline, self._fleet = timeline, fleet
        # One more than there are owners: the last place, -1, is for feeders with no area.
        self._size = len(timeline.owners) + 1
        self._areas: tuple[pl.DataFrame, NDArray[np.int32]] | None = None
        self._coverage: Coverage | None = None
        self._values: dict[str | None, Values] = {}
        self._sums: dict[str | None, tuple[NDArray[Any], NDArray[Any]]] = {}
        for feature in features:
            if feature.measure in ("max", "category"):
                self._values[feature.column] = self._encoded(feature)
            elif feature.measure == "mean" and feature.column not in self._sums:
                self._sums[feature.column] = self._sum_and_count(feature, totals)

    def _encoded(self, feature: Feature) -> Values:
        timeline = self._timeline
        return encoded(column_of(timeline.table, feature.column), feature)[timeline.rows]

    def _sum_and_count(
        self, feature: Feature, totals: pl.DataFrame | None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Sums of float32 values are as good as exact in float64, however rows are grouped."""
        rows, weight = self._timeline.rows, self._timeline.share
        if totals is not None and f"sum {feature.column}" in totals.columns:
            sums, counts = (totals[f"{part} {feature.column}"] for part in ("sum", "n"))
            return sums.to_numpy()[rows], counts.cast(pl.Float32).to_numpy()[rows]
        if totals is not None:
            weight = totals["n_rows"].cast(pl.Float64).to_numpy()[rows]
        values = self._encoded(feature)
        is_filled, values = ~np.isnan(values), np.nan_to_num(values, copy=False)
        return (values, is_filled) if weight is None else (values * weight, is_filled * weight)

    def within(self, coverage: Coverage) -> "Windows":
        """The same without the rows in the feed's gaps."""
        windows = copy(self)
        windows._coverage = coverage if coverage.gaps else None
        return windows

    def _rows(self, now: int, days: int) -> slice | Ints:
        timeline, rows = self._timeline, self._timeline.between(now - days * DAY, now)
        if self._coverage is None:
            return rows
        is_hidden = self._coverage.hides(timeline.owner[rows], timeline.at[rows])
        return _among(rows, np.flatnonzero(~is_hidden)) if is_hidden.any() else rows

    def _of_feeders(self, of_owners: NDArray[np.number]) -> NDArray[np.number]:
        if not self._timeline.feed.is_by_area:
            return of_owners[:-1]
        feeders = self._fleet.table
        if self._areas is None or self._areas[0] is not feeders:
            self._areas = feeders, places(feeders[self._timeline.feed.owner], self._timeline.owners)
        return of_owners[self._areas[1]]

    def counts(self, now: int, days: int, counted: Mask | None = None) -> NDArray[np.number]:
        """`counted` marks the rows of the timeline's table to count, if not all."""
        timeline, rows = self._timeline, self._rows(now, days)
        weight = None if timeline.share is None else timeline.share[rows]
        if counted is not None:
            weight = np.where(counted[timeline.rows[rows]], 1.0 if weight is None else weight, 0)
        counts = np.bincount(timeline.owner[rows], weight, self._size)
        return self._of_feeders(counts * (counts > _ROUNDING))

    def latest(self, now: int, days: int) -> Ints:
        """The time of each feeder's last row in the window, or else the window's start."""
        rows, latest = self._rows(now, days), np.full(self._size, now - days * DAY)
        np.maximum.at(latest, self._timeline.owner[rows], self._timeline.at[rows])
        return latest[:-1]

    def events(self, now: int, days: int, feeders: Ints) -> Events:
        timeline, rows = self._timeline, self._rows(now, days)
        place = np.full(self._size, -1, np.int32)
        place[feeders] = np.arange(len(feeders))
        owner = place[timeline.owner[rows]]
        own = np.flatnonzero(owner >= 0)
        rows = _among(rows, own)
        weight = np.ones(len(rows)) if timeline.share is None else timeline.share[rows]
        return Events(rows, owner[own].astype(np.int64), timeline.at[rows], weight)

    def are_of(self, feature: Feature, rows: Ints) -> Mask:
        """Which of these rows are of the feature's kind."""
        if feature.value:
            return self._timeline.matches(feature.column, feature.value, rows)
        return np.ones(len(rows), dtype=bool)

    def surge(
        self, feature: Feature, now: int, after: Ints, usual: Floats, watched: Ints
    ) -> Floats:
        """`after` is each feeder's last fault, and `usual` its usual share of the fleet's rows."""
        timeline, rows = self._timeline, self._rows(now, SURGE_HALF_LIVES * feature.days)
        if feature.value:
            own = np.flatnonzero(timeline.matches(feature.column, feature.value, rows))
            rows = _among(rows, own)
        owner, at = timeline.owner[rows], timeline.at[rows]
        weight = np.exp2((at - now) / (feature.days * DAY))
        if timeline.share is not None:
            weight *= timeline.share[rows]
        # The cap keeps one chattering relay from making all other feeders look calm.
        each = np.sort(np.bincount(owner, weight, len(after))[watched])
        median = (each[len(each) // 2] + each[(len(each) - 1) // 2]) / 2 if len(each) else 0
        total = np.minimum(each, _CHATTER * (median + 1)).sum()
        seen = np.bincount(owner, weight * (at > after[owner]), len(after))
        unspent = 1 - np.exp2((after - now) / (feature.days * DAY))
        return np.log((seen + 1) / (total * usual * unspent + 1))

    def values(self, feature: Feature, now: int) -> NDArray[np.number]:
        """A mean, a maximum or the latest category."""
        rows = self._rows(now, feature.days)
        owner, result = self._timeline.owner[rows], np.full(self._size, np.nan, np.float32)
        if feature.measure == "mean":
            sums, counts = (
                np.bincount(owner, p[rows], self._size) for p in self._sums[feature.column]
            )
            np.divide(sums, counts, out=result, where=counts > _ROUNDING)
            return self._of_feeders(result)
        values = self._values[feature.column][rows]
        if feature.measure == "category":
            at = np.where(np.isnan(values), EARLIEST, self._timeline.at[rows])
            latest = np.full(self._size, EARLIEST)
            np.maximum.at(latest, owner, at)
            values = np.where(at == latest[owner], values, np.float32("nan"))
        np.fmax.at(result, owner, values)
        return self._of_feeders(result)

    def latest_ages(self, now: int, days: int, feeders: Ints, most: int) -> Values:
        """For each of these feeders, its newest rows' ages in days, padded with NaN."""
        _, owner, at, weight = self.events(now, days, feeders)
        wanted = np.flatnonzero(weight >= 0)[::-1]
        wanted = wanted[np.argsort(owner[wanted], kind="stable")]
        owner, at = owner[wanted], at[wanted]
        rank = np.arange(len(owner)) - owner.searchsorted(owner)
        newest = rank < most
        ages = np.full((len(feeders), most), np.nan, np.float32)
        ages[owner[newest], rank[newest]] = (now - at[newest]) / DAY
        return ages
