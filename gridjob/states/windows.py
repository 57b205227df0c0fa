"""Counts, means and latest values of a feed's rows in the days before a moment."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gridjob.inputs import InputTable
from gridjob.settings import Settings
from gridjob.states.clock import DAY, Floats, Ints, column_ticks, known_from
from gridjob.states.features import Feature, as_labels
from gridjob.states.fleet import Fleet, Values, column_of, encoded, places

MEASURES = ("surge", "since", "count", "mean", "max", "category")
SURGE_HALF_LIVES = 6
_CHATTER = 20


class Windows:
    """One feed's rows in order of time. Weather belongs to areas, everything else to feeders."""

    def __init__(
        self,
        feed: InputTable,
        rows: pl.DataFrame,
        features: Sequence[Feature],
        fleet: Fleet,
        settings: Settings,
    ) -> None:
        owners = fleet.table[feed.owner].drop_nulls().unique().sort()
        self._n_owners = len(owners)
        self._owner_of_feeder = places(fleet.table[feed.owner], owners)
        owner = places(rows[feed.owner], owners)
        clock = rows[str(feed.clock)]
        order = clock.arg_sort().to_numpy()
        order = order[owner[order] >= 0]
        self._owner, self._at = owner[order], column_ticks(clock)[order]
        self._known_from = None
        if rows["recorded_at"].count():
            self._known_from = known_from(clock, rows["recorded_at"], settings)[order]
        labels = {f.column: as_labels(column_of(rows, f.column)) for f in features if f.value}
        self._is_of_kind = {
            (f.column, f.value): labels[f.column].eq_missing(f.value).to_numpy()[order]
            for f in features
            if f.value
        }
        by_column = {f.column: f for f in features if f.column is not None and not f.value}
        self._values = {
            name: encoded(column_of(rows, name), feature)[order]
            for name, feature in by_column.items()
        }

    def _rows(self, now: int, days: int) -> slice | Ints:
        low, high = self._at.searchsorted([now - days * DAY, now])
        if self._known_from is None:
            return slice(low, high)
        return low + np.flatnonzero(self._known_from[low:high] <= now)

    def counts(self, now: int, days: int) -> Ints:
        # One more than there are owners: the last place, -1, is for feeders with no area.
        counts = np.bincount(self._owner[self._rows(now, days)], minlength=self._n_owners + 1)
        return counts[self._owner_of_feeder]

    def latest(self, now: int, days: int) -> Ints:
        """The time of each feeder's last row in the window, or else the window's start."""
        rows, latest = self._rows(now, days), np.full(self._n_owners + 1, now - days * DAY)
        np.maximum.at(latest, self._owner[rows], self._at[rows])
        return latest[self._owner_of_feeder]

    def surge(self, feature: Feature, now: int, after: Ints, usual: Floats) -> Floats:
        """`after` is each feeder's last fault, and `usual` its usual share of the fleet's rows."""
        rows = self._rows(now, SURGE_HALF_LIVES * feature.days)
        owner, at = self._owner[rows], self._at[rows]
        weight = np.exp2((at - now) / (feature.days * DAY))
        if feature.value:
            weight *= self._is_of_kind[feature.column, feature.value][rows]
        # The cap keeps one chattering relay from making all other feeders look calm.
        each = np.bincount(owner, weight, len(after))
        total = np.minimum(each, _CHATTER * (np.median(each) + 1)).sum()
        seen = np.bincount(owner, weight * (at > after[owner]), len(after))
        unspent = 1 - np.exp2((after - now) / (feature.days * DAY))
        return np.log((seen + 1) / (total * usual * unspent + 1))

    def values(self, feature: Feature, now: int) -> Floats | Values | Ints:
        if feature.measure == "since":
            return (now - self.latest(now, feature.days)) / DAY
        if feature.column is None:
            return self.counts(now, feature.days)
        rows = self._rows(now, feature.days)
        values, size = self._values[feature.column][rows], self._n_owners + 1
        filled = ~np.isnan(values)
        owner, values = self._owner[rows][filled], values[filled]
        result = np.full(size, np.nan, np.float32)
        if feature.measure == "mean":
            # Sums of float32 values are as good as exact in float64, whatever the rows' order.
            counts = np.bincount(owner, minlength=size)
            np.divide(np.bincount(owner, values, size), counts, out=result, where=counts > 0)
        elif feature.measure == "max":
            np.fmax.at(result, owner, values)
        else:
            at, latest = self._at[rows][filled], np.full(size, np.iinfo(np.int64).min)
            np.maximum.at(latest, owner, at)
            is_latest = at == latest[owner]
            np.fmax.at(result, owner[is_latest], values[is_latest])
        return result[self._owner_of_feeder]

    def latest_ages(self, now: int, days: int, feeders: Ints, most: int) -> NDArray[np.float32]:
        """For each of these feeders, its newest rows' ages in days, padded with NaN."""
        rows = self._rows(now, days)
        place = np.full(self._n_owners, -1)
        place[self._owner_of_feeder[feeders]] = np.arange(len(feeders))
        owner, at = place[self._owner[rows]][::-1], self._at[rows][::-1]
        wanted = np.flatnonzero(owner >= 0)
        wanted = wanted[np.argsort(owner[wanted], kind="stable")]
        owner, at = owner[wanted], at[wanted]
        rank = np.arange(len(owner)) - owner.searchsorted(owner)
        newest = rank < most
        ages = np.full((len(feeders), most), np.nan, np.float32)
        ages[owner[newest], rank[newest]] = (now - at[newest]) / DAY
        return ages
