"""Faults or work in order of time, to be asked what fell within a horizon."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gridjob.arrays import Ints, Mask


@dataclass(frozen=True)
class Events:
    """The arrays are a log's, in its own order. `rows` picks some of it, in order of time."""

    feeders: Ints
    at: Ints
    hashes: Ints
    rows: Ints

    @classmethod
    def of(cls, feeders: Ints, at: Ints, hashes: Ints) -> Self:
        return cls(feeders, at, hashes, np.argsort(at))

    def only(self, chosen: Mask) -> Self:
        return type(self)(self.feeders, self.at, self.hashes, self.rows[chosen[self.rows]])

    def befell(self, n_feeders: int, start: int, end: int) -> Mask:
        """Whether each feeder had one with start <= time < end."""
        low, high = self._times.searchsorted([start, end])
        had = np.zeros(n_feeders + 1, bool)  # feeder -1 is one that the records lack
        had[self.feeders[self.rows[low:high]]] = True
        return had[:-1]

    def hash_within(self, starts: Ints, ends: Ints) -> Ints:
        before, after = self._running[self._times.searchsorted([starts, ends])]
        return after - before

    @cached_property
    def _times(self) -> Ints:
        return self.at[self.rows]

    @cached_property
    def _running(self) -> Ints:
        return np.append(0, self.hashes[self.rows].cumsum())
