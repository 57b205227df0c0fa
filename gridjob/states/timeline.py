"""One feed's rows as arrays in order of time, with the copies that successors inherit."""

import numpy as np
import polars as pl

from gridjob.inputs import READINGS, WEATHER, InputTable
from gridjob.settings import Settings
from gridjob.states.clock import Floats, Ints, Mask, column_ticks, known_from
from gridjob.states.features import as_labels
from gridjob.states.fleet import Fleet, column_of, places


class Timeline:
    """Weather belongs to areas, everything else to feeders."""

    def __init__(
        self, feed: InputTable, table: pl.DataFrame, fleet: Fleet, settings: Settings
    ) -> None:
        self.feed, self.table = feed, table
        self.owners = table[feed.owner].drop_nulls().unique() if feed == WEATHER else fleet.ids
        clock = table[str(feed.clock)]
        owner, at = places(table[feed.owner], self.owners).astype(np.int64), column_ticks(clock)
        known = known_from(clock, table["recorded_at"], settings)
        rows = np.flatnonzero(owner >= 0)
        owner, at, known = owner[rows], at[rows], known[rows]
        if feed != WEATHER:
            # A feeder is unknown until it enters service, and so are any earlier rows of its own.
            np.maximum(known, fleet.since[owner], out=known)

        legacy, lineage = None, fleet.lineage
        if len(lineage) and feed not in READINGS:
            copied, legacies = lineage.copies(owner, at)
            legacy = np.concatenate([np.full(len(rows), -1), legacies])
            owner = np.concatenate([owner, lineage.heir[legacies]])
            known = np.concatenate([known, np.maximum(known[copied], lineage.known_from[legacies])])
            rows, at = (np.concatenate([part, part[copied]]) for part in (rows, at))

        order = np.argsort(at, kind="stable")
        self.rows = rows[order].astype(np.int32)  # places in `table`
        self.owner, self.at = owner[order], at[order]
        self.legacy: Ints | None = None if legacy is None else legacy[order]  # -1: the owner's own
        self.share: Floats | None = None
        if self.legacy is not None:
            self.share = np.append(lineage.share, 1.0)[self.legacy]
        known = known[order]
        self._late = np.flatnonzero(known > self.at + 1)
        self._late_known = known[self._late]
        self._matches: dict[tuple[str | None, str | None], Mask] = {}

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

    def matches(self, column: str | None, value: str | None) -> Mask:
        """Which rows' `column` holds this label."""
        if (column, value) not in self._matches:
            values = column_of(self.table, column)
            distinct = values.unique()
            spellings = distinct.filter(as_labels(distinct).eq_missing(value))
            matches = values.is_in(spellings.implode()).fill_null(False)
            self._matches[column, value] = matches.to_numpy()[self.rows]
        return self._matches[column, value]
