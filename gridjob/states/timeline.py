"""One feed's rows as arrays in order of time, with the copies that successors inherit."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gridjob.arrays import Floats, Ints, Mask
from gridjob.inputs import Feed
from gridjob.settings import Settings
from gridjob.states.clock import DAY, column_ticks
from gridjob.states.columns import column_of, label_codes, places
from gridjob.states.fleet import Fleet
from gridjob.states.knowledge import known_from


class Timeline:
    """Weather belongs to areas, everything else to feeders."""

    def __init__(
        self, feed: Feed, table: pl.DataFrame, fleet: Fleet, settings: Settings, lag: int = 0
    ) -> None:
        """With a `lag`, each row is as if it had happened that many days later."""
        self.feed, self.table, self.lag = feed, table, lag
        self.owners = table[feed.owner].drop_nulls().unique() if feed.is_by_area else fleet.ids
        place, at = places(table[feed.owner], self.owners), column_ticks(table[feed.clock])
        # One array at a time, because each may be tens of megabytes.
        rows = np.argsort(at, kind="stable").astype(np.int32)
        rows = rows[place[rows] >= 0]
        at = at[rows]
        owner = place[rows].astype(np.int64)
        known = known_from(feed, table, settings)[rows]
        if not feed.is_by_area:
            # A feeder is unknown until it enters service, and so are any earlier rows of its own.
            np.maximum(known, fleet.since[owner], out=known)

        self.legacy: Ints | None = None  # -1 for the owner's own rows
        self.share: Floats | None = None
        lineage = fleet.lineage
        if len(lineage) and feed.events:
            copied, legacies = lineage.copies(owner, at)
            places_after = at.searchsorted(at[copied], side="right")
            self.legacy = np.insert(np.full(len(rows), -1), places_after, legacies)
            self.share = np.append(lineage.share, 1.0)[self.legacy]
            inherited = np.maximum(known[copied], lineage.known_from[legacies])
            known = np.insert(known, places_after, inherited)
            owner = np.insert(owner, places_after, lineage.heir[legacies])
            rows = np.insert(rows, places_after, rows[copied])
            at = np.insert(at, places_after, at[copied])

        at += lag * DAY
        self.rows, self.owner, self.at = rows, owner, at  # `rows` are places in `table`
        self._late = np.flatnonzero(known > self.at + 1)
        self._late_known = known[self._late]
        self._labels: dict[str | None, tuple[NDArray[np.integer], NDArray[np.object_]]] = {}

    def known_from(self) -> Ints:
        known = self.at + 1
        known[self._late] = self._late_known
        return known

    def between(self, start: int, now: int) -> slice | Ints:
        """The rows from `start` on that are known at `now`."""
        low, high = self.at.searchsorted([start, now])
        if not len(self._late):
            return slice(low, high)
        late = slice(*self._late.searchsorted([low, high]))
        unknown = self._late[late][self._late_known[late] > now]
        return np.delete(np.arange(low, high), unknown - low) if len(unknown) else slice(low, high)

    def matches(self, column: str | None, value: str | None, rows: slice | Ints) -> Mask:
        """Which of these rows' `column` holds this label."""
        if column not in self._labels:
            codes, distinct = label_codes(column_of(self.table, column))
            self._labels[column] = codes[self.rows], np.array(distinct, dtype=object)
        codes, labels = self._labels[column]
        return np.asarray(labels == value)[codes[rows]]
